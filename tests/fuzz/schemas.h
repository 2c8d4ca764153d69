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
/// Of the tensors in all graphs, as far as libonnx infers them.
std::map<std::string, DType> element_types(const onnx::ModelProto& model, const Run& run);
/// Whether the outputs have the shapes that libonnx infers from these inputs. Throws if it rejects them.
bool has_inferred_shapes(onnx::NodeProto node, int opset, std::span<const TensorPtr> inputs,
                         std::span<const TensorPtr> outputs);
/// Gives each output its element type and its rank.
void declare_outputs(Trial& trial);
void inline_functions(onnx::ModelProto& model);

}  // namespace onnxslim::fuzz
