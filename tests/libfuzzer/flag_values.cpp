#include <ranges>

#include "apps/arguments/values.h"
#include "tests/libfuzzer/harness.h"

// The first byte chooses the reader. The rest is words, one to a line.
void onnxslim::test::try_input(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  auto words = text | std::views::split('\n') | std::ranges::to<Words>();
  switch (input.front()) {
    case 'd':
      for (const DeclaredDim& dim : parse_dims(text)) expect(dim.value.value_or(0) >= 0, "no dim is negative");
      break;
    case 's':
      parse_input_shapes(words);
      break;
    case 'f':
      extract_input_files(words);
      break;
    case 't':
      parse_dtype(text);
      break;
    case 'b':
      parse_byte_size(text);
      break;
    default:
      split_list(words);
  }
}
