#include <sys/stat.h>

#include <ranges>

#include "lib/io/model_file.h"
#include "lib/io/tags.h"
#include "tests/libfuzzer/harness.h"

namespace onnxslim::test {
namespace {

namespace fs = std::filesystem;

constexpr char kAllowed = 'A';

/// A model's folder with data, links and a pipe in it, and a secret beside it.
fs::path make_folders() {
  const fs::path root = new_folder();
  const fs::path folder = root / "model";
  fs::create_directories(folder / "sub");
  put_file(root / "secret", std::string(10'000, '#'));
  for (const char* name : {"data", "sub/data"}) put_file(folder / name, std::string(10'000, kAllowed));
  fs::create_symlink("data", folder / "link");
  fs::create_symlink("../secret", folder / "out");
  fs::create_symlink("..", folder / "up");
  fs::create_symlink("loop", folder / "loop");
  mkfifo((folder / "pipe").c_str(), 0600);
  return folder;
}

/// The lines of `entries` are the keys and values of the tensor's external data, in turn.
std::string model_with(int64_t count, std::string_view entries) {
  const auto lines = entries | std::views::split('\n') | std::ranges::to<std::vector<std::string>>();
  wire::Encoder out;
  out.number(tag::model::kIrVersion, 8);
  out.message(tag::model::kOpset, [&] { out.number(tag::opset::kVersion, 17); });
  out.message(tag::model::kGraph, [&] {
    out.message(tag::graph::kOutput, [&] { out.text(tag::value_info::kName, "w"); });
    out.message(tag::graph::kInitializer, [&] {
      out.text(tag::tensor::kName, "w");
      out.number(tag::tensor::kDims, count);
      out.number(tag::tensor::kDType, static_cast<int64_t>(DType::UInt8));
      out.number(tag::tensor::kIsExternal, 1);
      for (size_t index = 0; index + 1 < lines.size(); index += 2) {
        out.message(tag::tensor::kExternal, [&] {
          out.text(tag::entry::kKey, lines[index]);
          out.text(tag::entry::kValue, lines[index + 1]);
        });
      }
    });
  });
  return out.filled();
}

}  // namespace

void try_input(std::string_view input) {
  static const fs::path kModel = make_folders() / "model.onnx";
  if (input.empty()) return;
  const int64_t scale = static_cast<uint8_t>(input.front());
  put_file(kModel, model_with(scale * scale, input.substr(1)));
  const auto model = read_model(kModel);
  if (fs::equivalent(model->source_files.back(), kModel)) return;
  for (const std::byte byte : model->graph().outputs().front()->constant->bytes()) {
    expect(byte == std::byte{kAllowed}, "only files in the model's folder are read");
  }
}

}  // namespace onnxslim::test
