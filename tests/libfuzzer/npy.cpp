#include "lib/io/npy.h"

#include "tests/libfuzzer/harness.h"

void onnxslim::test::try_input(std::string_view input) {
  const TensorPtr tensor = parse_npy(input);
  expect(tensor->byte_size() <= input.size(), "an array is no larger than its file");
  expect(tensor->bytes().size() == tensor->byte_size(), "all its elements can be read");
}
