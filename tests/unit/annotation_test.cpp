#include <onnx/defs/parser.h>

#include <catch2/catch_test_macros.hpp>
#include <map>

#include "lib/io/import.h"
#include "shape_inference/annotate.h"
#include "shape_inference/inference.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

struct Written {
  std::map<std::string, std::string> types;  // Of the main graph's outputs, and of the values at any depth.
  std::vector<std::string> warnings;
};

Written annotated(const std::string& text, const ReadOptions& options = {}) {
  onnx::ModelProto proto;
  REQUIRE(onnx::OnnxParser::Parse(proto, with_header(text).c_str()).IsOK());
  io::Source source;
  const std::string bytes = proto.SerializeAsString();
  const auto model = io::import_model(bytes, source, options);
  Written written;
  for (const Contradiction& contradiction : infer_model(*model)) written.warnings.push_back(contradiction.message);
  written.warnings.append_range(annotate(*model));
  for_each_node(model->graph(), [&](const Node& node) {
    if (node.output()->annotation) written.types[node.output()->name] = to_string(*node.output()->annotation);
    for (const Graph* subgraph : node.subgraphs()) {
      for (const Port& port : subgraph->output_ports) written.types["port " + port.name] = to_string(port.type);
    }
  });
  for (const Port& port : model->graph().output_ports) written.types[port.name] = to_string(port.type);
  return written;
}

}  // namespace

TEST_CASE("a dim is spelt out inside the graph, and has a plain name if it reaches an output", "[annotation]") {
  Written written = annotated(R"(g (float[2,A] x, float[2,3] z) => (float[2,?] y) {
    joined = Concat<axis = 1>(x, z)
    cast = Cast<to = 1>(joined)
    longer = Concat<axis = 1>(cast, x)
    y = Relu(longer)
  })");
  CHECK(written.types["joined"] == "float[2, A + 3]");
  CHECK(written.types["cast"] == "float[2, A + 3]");
  CHECK(written.types["longer"] == "float[2, y_dim1]");
  CHECK(written.types["y"] == "float[2, y_dim1]");
  CHECK(written.warnings.empty());
}

TEST_CASE("new names are distinct, also from those of the inputs", "[annotation]") {
  Written written = annotated(R"(g (float[unk__0] x, float[?] a, float[?] b) => (int64 y) {
    found = NonZero(x)
    joined = Concat<axis = 0>(a, b)
    y = Size(found)
  })");
  CHECK(written.types["found"] == "int64[1, unk__1]");
  CHECK(written.types["joined"] == "float[a_dim0 + b_dim0]");
}

TEST_CASE("a declared output dim that cannot be right is corrected", "[annotation]") {
  Written written = annotated(R"(g (float[N] x, float[1] z) => (float[N] y, float[4] w, float[M] same) {
    y = Concat<axis = 0>(x, z)
    w = Relu(x)
    same = Neg(x)
  })");
  CHECK(written.types["y"] == "float[y_dim0]");
  CHECK(written.types["w"] == "float[N]");
  CHECK(written.types["same"] == "float[M]");
  CHECK(written.warnings.size() == 2);
}

TEST_CASE("a contradiction names the node and the shapes", "[annotation]") {
  Written written = annotated("g (float[N,3] x, float[4,2] w) => (float[?,?] y) { [product] y = MatMul(x, w) }");
  REQUIRE(written.warnings.size() == 1);
  CHECK(written.warnings[0] == "MatMul node 'product' cannot accept float[N, 3], float[4, 2]: 3 is not 4");
}

TEST_CASE("a Loop's row gets no number that would shape an empty result", "[annotation]") {
  Written written = annotated(R"(g (float[4] x, int64 n) => (float[?,?] y) {
    y = Loop(n, "") <body = b (int64 i, bool go) => (bool again, float[?] row) { again = Identity(go)  row = Neg(x) }>
  })");
  CHECK(written.types["port row"] == "float[?]");
}

TEST_CASE("a call that is kept is inferred through its function", "[annotation]") {
  Written written = annotated(R"(<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
    g (float[N,3] x) => (int64 y) {
      doubled = local.Twice<axis = 0>(x)
      y = Size(doubled)
    }
    <domain: "local", opset_import: ["" : 17]>
    Twice <axis> (v) => (out) {
      minus = Neg(v)
      out = Concat<axis: int = @axis>(v, minus)
    })",
                              {.kept_functions = {"Twice"}});
  CHECK(written.types["doubled"] == "float[2*N, 3]");
  CHECK_FALSE(written.types.contains("minus"));
}

}  // namespace onnxslim::test
