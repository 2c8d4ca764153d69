#include "tests/fuzz/schemas.h"

#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include <deque>
#include <ranges>

#include "lib/io/proto.h"

namespace onnxslim::fuzz {

int input_slot(const onnx::OpSchema& schema, const std::string& attribute) {
  static const std::map<std::string, std::string> kRenamed{{"value", "constant_value"}, {"k", "K"}};
  const std::string& name = kRenamed.contains(attribute) ? kRenamed.at(attribute) : attribute;
  const auto found = std::ranges::find(schema.inputs(), name, &onnx::OpSchema::FormalParameter::GetName);
  return found == schema.inputs().end() ? -1 : static_cast<int>(found - schema.inputs().begin());
}

void set_input(onnx::NodeProto& node, int slot, const std::string& name) {
  while (node.input_size() <= slot) node.add_input();
  node.set_input(slot, name);
}

onnx::TensorProto as_input(const AttributeValue& value, DType data) {
  if (const auto* number = std::get_if<double>(&value)) return make_tensor(data, {}, {*number});
  if (const auto* number = std::get_if<int64_t>(&value)) return make_ints({1}, {*number});
  const Ints& list = std::get<Ints>(value);
  return make_ints({std::ssize(list)}, list);
}

onnx::ModelProto inferred_for(onnx::ModelProto model, const Run& run, bool strict) {
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.clear_output();
  graph.clear_value_info();
  for (auto& input : *graph.mutable_input()) {
    const Ints dims = run.dims_of(input);
    *input.mutable_type() = make_type(dtype_of(input), dims);
    erase_where(*graph.mutable_initializer(), [&](const onnx::TensorProto& stored) {
      return !strict && stored.name() == input.name() && !std::ranges::equal(stored.dims(), dims);
    });
  }
  onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                     onnx::ShapeInferenceOptions(false, strict ? 1 : 0, true));
  return model;
}

std::map<std::string, DType> element_types(const onnx::ModelProto& model, const Run& run) {
  onnx::ModelProto inferred = inferred_for(model, run, false);
  std::map<std::string, DType> types;
  for (const auto* graph : graphs_in(*inferred.mutable_graph())) {
    for (const auto* values : {&graph->input(), &graph->value_info(), &graph->output()}) {
      for (const auto& value : *values) types[value.name()] = dtype_of(value);
    }
    for (const auto& tensor : graph->initializer()) types[tensor.name()] = dtype_from_number(tensor.data_type());
  }
  return types;
}

bool has_inferred_shapes(onnx::NodeProto node, int opset, std::span<const TensorPtr> inputs,
                         std::span<const TensorPtr> outputs) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset, node.domain());
  if (!schema || std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) return true;
  std::deque<std::pair<onnx::TypeProto, onnx::TensorProto>> protos;
  std::unordered_map<std::string, onnx::TypeProto*> types;
  std::unordered_map<std::string, const onnx::TensorProto*> data;
  for (const auto& [name, tensor] : std::views::zip(node.input(), inputs)) {
    if (name.empty()) continue;
    if (!tensor) return true;
    auto& [type, proto] = protos.emplace_back(make_type(tensor->dtype, tensor->dims), to_proto(*tensor));
    types[name] = &type;
    data[name] = &proto;
  }
  const onnx::ShapeInferenceOptions strict(true, 1);
  onnx::shape_inference::InferenceContextImpl context(node, types, data, {}, strict);
  schema->GetTypeAndShapeInferenceFunction()(context);
  const auto fits = [](const auto& dim, int64_t size) { return !dim.has_dim_value() || dim.dim_value() == size; };
  return std::ranges::all_of(std::views::iota(0UZ, outputs.size()), [&](size_t index) {
    const auto& inferred = context.getOutputType(index)->tensor_type();
    return !outputs[index] || !inferred.has_shape() ||
           std::ranges::equal(inferred.shape().dim(), outputs[index]->dims, fits);
  });
}

void declare_outputs(Trial& trial) {
  const onnx::GraphProto inferred = inferred_for(trial.model, trial.runs.front(), false).graph();
  require(trial.graph().output_size() > 0);
  for (auto& output : *trial.graph().mutable_output()) {
    for (const auto* values : {&inferred.value_info(), &inferred.input()}) {
      const auto found = std::ranges::find(*values, output.name(), &onnx::ValueInfoProto::name);
      if (found != values->end()) *output.mutable_type() = found->type();
    }
    onnx::TypeProto* type = output.mutable_type();
    require(type->value_case() != onnx::TypeProto::VALUE_NOT_SET);
    if (type->has_sequence_type()) type = type->mutable_sequence_type()->mutable_elem_type();
    if (!type->tensor_type().has_shape()) continue;
    for (auto& dim : *type->mutable_tensor_type()->mutable_shape()->mutable_dim()) dim.Clear();
  }
}

void inline_functions(onnx::ModelProto& model) { onnx::inliner::InlineLocalFunctions(model); }

}  // namespace onnxslim::fuzz
