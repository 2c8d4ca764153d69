#pragma once

#include <onnx/defs/schema.h>

#include <string>

#include "tests/fuzz/trial.h"

// What the fuzzer asks of libonnx's operator definitions.
namespace onnxslim::fuzz {

/// Where the operator takes the input that earlier opsets had as this attribute, or -1.
int input_slot(const onnx::OpSchema& schema, const std::string& attribute);
void set_input(onnx::NodeProto& node, int slot, const std::string& name);
/// An attribute's value as the input that replaced it. Floats take the type of the operator's data.
onnx::TensorProto as_input(const AttributeValue& value, DType data);

/// The model with the run's sizes on its inputs and libonnx's types on all else. If `strict`, a conflict is thrown.
onnx::ModelProto inferred_for(onnx::ModelProto model, const Run& run, bool strict);
/// Throws if libonnx rejects the node's inputs, or infers other shapes than its outputs have.
void check_node(onnx::NodeProto node, int opset, const std::map<std::string, TensorPtr>& tensors);
/// Gives each output its element type and its rank.
void declare_outputs(Trial& trial);
void inline_functions(onnx::ModelProto& model);

}  // namespace onnxslim::fuzz
