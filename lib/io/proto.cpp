#include "lib/io/proto.h"

#include <onnx/defs/schema.h>

#include <charconv>

#include "lib/io/export.h"
#include "lib/io/functions.h"
#include "lib/io/type_codec.h"

namespace onnxslim {

using namespace io;

namespace {

template <typename Proto>
Proto parsed(const wire::Encoder& message) {
  Proto proto;
  if (!proto.ParseFromString(message.filled()))
    throw Error("protobuf cannot hold the model: it is damaged, too large or too deeply nested");
  return proto;
}

class StubSource final : public Source {
 public:
  explicit StubSource(const std::vector<TensorPtr>& weights) : weights_(weights) {}

  StoragePtr external_data(const ExternalData& where) override {
    const std::string_view location = where.location;
    size_t index = weights_.size();
    if (location.starts_with('#')) std::from_chars(location.begin() + 1, location.end(), index);
    if (index >= weights_.size() || weights_[index]->byte_size() != where.size) return Source::external_data(where);
    return weights_[index]->storage;
  }

 private:
  const std::vector<TensorPtr>& weights_;
};

}  // namespace

StubbedModel to_proto(Model& model) {
  StubbedModel stubbed;
  stubbed.proto =
      parsed<onnx::ModelProto>(export_model(model, Plan(model), [&](wire::Encoder& out, const TensorPtr& tensor) {
        if (tensor->byte_size() < wire::kLazyBytes) return encode_raw(out, tensor);
        encode_external(out, {.location = "#" + std::to_string(stubbed.weights.size()), .size = tensor->byte_size()});
        stubbed.weights.push_back(tensor);
      }));
  return stubbed;
}

std::unique_ptr<Model> from_proto(const StubbedModel& stubbed, const Model& origin) {
  StubSource source(stubbed.weights);
  ReadOptions options;
  for (const LocalFunction& function : origin.functions) options.kept_functions.push_back(function.name);
  auto model = import_model(stubbed.proto.SerializeAsString(), source, options);
  model->original_size = origin.original_size;
  model->has_external_data = origin.has_external_data;
  model->source_files = origin.source_files;
  return model;
}

std::string proto_name(const Value& value) { return Plan::id_name(value); }

onnx::NodeProto to_proto(const Node& node) { return parsed<onnx::NodeProto>(export_node(node)); }

onnx::TensorProto to_proto(const Tensor& tensor, const std::string& name) {
  wire::Encoder out;
  encode_tensor(out, std::make_shared<Tensor>(tensor), name, encode_raw);
  return parsed<onnx::TensorProto>(out);
}

TensorPtr from_proto(const onnx::TensorProto& proto) {
  Source source;
  return decode_tensor(proto.SerializeAsString(), source).tensor;
}

onnx::TypeProto to_proto(const DeclaredType& type) {
  wire::Encoder out;
  encode_type(out, type);
  return parsed<onnx::TypeProto>(out);
}

DeclaredType from_proto(const onnx::TypeProto& proto) { return decode_type(proto.SerializeAsString()); }

FunctionBody from_proto(const onnx::FunctionProto& function, Graph& graph, std::span<Value* const> inputs,
                        const onnx::NodeProto& call) {
  return import_call(function.SerializeAsString(), call.SerializeAsString(), graph, inputs);
}

bool io::is_unchanged_between(const Callee& callee, int64_t version, int64_t other_version) {
  if (std::max(version, other_version) > kNewestOpset) return false;
  const auto schema_at = [&](int64_t opset) {
    return onnx::OpSchemaRegistry::Schema(std::string(callee.name), static_cast<int>(std::max<int64_t>(opset, 0)),
                                          std::string(callee.domain));
  };
  return schema_at(version) != nullptr && schema_at(version) == schema_at(other_version);
}

}  // namespace onnxslim
