#include "lib/io/import.h"
#include "lib/io/model_file.h"
#include "tests/libfuzzer/harness.h"

namespace onnxslim::test {
namespace {

std::string rewritten(std::string_view bytes) {
  try {
    io::Source memory;
    return serialize_model(*io::import_model(bytes, memory));
  } catch (const Error& error) {
    expect(false, error.what());
    return {};
  }
}

}  // namespace

// What reads from a file reads the same from memory, where nothing is skipped, and is written as a model that reads.
void try_input(std::string_view input) {
  static const std::filesystem::path kFolder = new_folder();
  put_file(kFolder / "model.onnx", input);
  const auto model = read_model(kFolder / "model.onnx");
  const std::string written = serialize_model(*model);
  expect(written.size() == written_size(*model) || model->has_external_data, "the size is foretold");
  expect(model->has_external_data || rewritten(input) == written, "a file and its bytes give the same model");
  rewritten(written);
}

}  // namespace onnxslim::test
