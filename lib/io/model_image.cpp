#include "lib/io/model_image.h"

#include <map>
#include <tuple>

#include "lib/io/export.h"
#include "lib/io/source_file.h"

namespace onnxslim {

using namespace io;

namespace {

/// Protobuf's parser stops a few bytes short of 2 GiB.
constexpr uint64_t kMaxMessageBytes = (uint64_t{1} << 31) - 64;
/// Smaller tensors stay in the model, where the shape inference of other tools can see them.
constexpr uint64_t kLeastExternalBytes = 1024;

/// Runtimes map external data, so a large weight starts on a page, and any weight suits vector loads.
uint64_t aligned(uint64_t offset, uint64_t size) {
  const uint64_t alignment = size >= (256 << 10) ? 4096 : 16;
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace

ModelImage::ModelImage(const Model& model, const Plan& plan, const WriteOptions& options, const std::string& location) {
  if (!options.external_data && !model.has_external_data) {
    message = export_model(model, plan, encode_compact);
    if (message.size() <= kMaxMessageBytes) return;
  }
  std::map<std::tuple<const SourceFile*, uint64_t, uint64_t>, uint64_t> placed;  // Tied weights stay tied.
  message = export_model(model, plan, [&](wire::Encoder& out, const TensorPtr& tensor) {
    const uint64_t size = tensor->byte_size();
    if (size < kLeastExternalBytes) return encode_raw(out, tensor);
    const uint64_t next = aligned(size_of(data), size);
    const auto* range = dynamic_cast<const FileRange*>(tensor->storage.get());
    const uint64_t offset =
        range ? placed.try_emplace({&range->file(), range->start(), size}, next).first->second : next;
    if (offset == next) data.push_back({.offset = offset, .weight = tensor});
    encode_external(out, {.location = location, .offset = offset, .size = size});
  });
  if (message.size() > kMaxMessageBytes)
    throw Error("even without its weights the model passes protobuf's limit of 2 GiB");
}

uint64_t written_size(Model& model, const WriteOptions& options) {
  return ModelImage(model, Plan(model), options, "model.onnx.data").size();
}

std::string serialize_model(Model& model) {
  const wire::Encoder message = export_model(model, Plan(model), encode_compact);
  if (message.size() > kMaxMessageBytes) throw Error("a model in memory cannot pass protobuf's limit of 2 GiB");
  return message.filled();
}

}  // namespace onnxslim
