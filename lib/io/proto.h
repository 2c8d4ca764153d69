#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <onnx/onnx_pb.h>

#include "lib/io/import.h"
#include "lib/ir/model.h"

// The bridge to libonnx's message classes, for its inference and function bodies.
// Reading and writing files does not go through it. The `from_proto` functions throw Error.

namespace onnxslim {

/// The node with its attributes and subgraphs in full, and without its name and metadata. Values are named by id.
onnx::NodeProto to_proto(const Node& node);

/// Reads the whole tensor into `raw_data`, or `string_data`.
onnx::TensorProto to_proto(const Tensor& tensor, const std::string& name = {});
TensorPtr from_proto(const onnx::TensorProto& proto);

onnx::TypeProto to_proto(const DeclaredType& type);
DeclaredType from_proto(const onnx::TypeProto& proto);

using io::FunctionBody;

/// The function's nodes for `graph`, reading `inputs` (null for one that is left out). References to attributes
/// take those of `call`, then the function's defaults.
FunctionBody from_proto(const onnx::FunctionProto& function, Graph& graph, std::span<Value* const> inputs,
                        const onnx::NodeProto& call = {});

}  // namespace onnxslim
