#include "lib/io/text.h"

#include <catch2/catch_test_macros.hpp>

#include "lib/io/model_file.h"

namespace onnxslim::test {

TEST_CASE("a printed model parses to the same bytes", "[text]") {
  const auto model = parse_model(R"(<ir_version: 10, opset_import: ["" : 21]>
      g (float[N] x) => (float[N] y, float[2] f, double d, float16[2] h, bfloat16 b, int4[3] n, int8[1] i, string s)
      <float[2] f = {0.100000001, 16777215}, double d = {0.30000000000000004}, float16[2] h = {15360, 48128},
       bfloat16 b = {16256}, int4[3] n = {249, 7}, int8[1] i = {-3}, string s = {"text"}>
      { y = Elu<alpha = 0.123456789>(x) })");
  CHECK(serialize_model(*parse_model(print_model(*model))) == serialize_model(*model));
}

}  // namespace onnxslim::test
