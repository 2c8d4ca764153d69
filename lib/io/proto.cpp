#include "lib/io/proto.h"

#include <onnx/defs/schema.h>

#include <algorithm>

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

}  // namespace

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
