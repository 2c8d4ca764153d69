#include "passes/precision/signature.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>

#include "lib/eval/arrays.h"

namespace onnxslim {
namespace {

using Parameter = onnx::OpSchema::FormalParameter;

constexpr std::array<std::string_view, 3> kTypeAttributes = {"to", "dtype", "output_datatype"};

bool states_its_type(const Node& node) {
  const auto has = [&](std::string_view name) { return node.find<int64_t>(name) != nullptr; };
  return node.op == Op::ConstantOfShape || std::ranges::any_of(kTypeAttributes, has);
}

/// The last one may be variadic.
const Parameter& parameter_at(const std::vector<Parameter>& parameters, size_t index) {
  return parameters[std::min(index, parameters.size() - 1)];
}

bool allows(const Parameter& parameter, DType dtype) {
  const std::string spelt = "tensor(" + std::string(name_of(dtype)) + ")";
  return std::ranges::any_of(parameter.GetTypes(), [&](const std::string* type) { return *type == spelt; });
}

}  // namespace

std::optional<RetypedSlots> retyped_slots(const Node& node, int opset, DType from, DType to) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.type, opset);
  if (schema == nullptr || (schema->inputs().empty() && !node.inputs().empty())) return std::nullopt;
  RetypedSlots slots;
  std::vector<std::string_view> variables;
  for (const Value* input : node.inputs()) {
    const Parameter& parameter = parameter_at(schema->inputs(), slots.inputs.size());
    const bool is_coordinates = node.op == Op::Resize && !slots.inputs.empty() && to == DType::Float16;
    slots.inputs.push_back(input && input->dtype() == from && allows(parameter, to) && !is_coordinates);
    if (slots.inputs.back()) variables.emplace_back(parameter.GetTypeStr());
  }
  for (const Value* output : node.outputs) {
    const Parameter& parameter = parameter_at(schema->outputs(), slots.outputs.size());
    slots.outputs.push_back(output && output->dtype() == from && allows(parameter, to));
    const bool follows = states_its_type(node) || std::ranges::contains(variables, parameter.GetTypeStr());
    if (slots.outputs.back() && !follows) return std::nullopt;
  }
  return slots;
}

void retype_attributes(Node& node, DType to) {
  for (const std::string_view name : kTypeAttributes) {
    if (node.find<int64_t>(name)) set_attribute(node.attributes, name, static_cast<int64_t>(to));
  }
  if (node.op != Op::ConstantOfShape) return;
  const auto* fill = node.find<TensorPtr>("value");
  set_attribute(node.attributes, "value", fill ? settled(converted(*fill, to)) : tensor_from_ints(to, {1}, Ints{0}));
}

}  // namespace onnxslim
