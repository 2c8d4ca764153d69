#include "passes/convert_dtype.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/eval/arrays.h"
#include "lib/ops/inserter.h"
#include "passes/precision/needs.h"
#include "passes/precision/plan.h"
#include "passes/precision/signature.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

/// Carries out a plan. Values keep their old inferred types meanwhile.
class Converter {
 public:
  Converter(Model& model, DType from, DType to, PrecisionPlan plan)
      : model_(model), from_(from), to_(to), plan_(std::move(plan)), twins_(model.value_id_limit()) {}

  void run() {
    std::vector<Node*> nodes;
    for_each_graph(model_.graph(), [&](Graph& graph) {
      convert_ports(graph);
      nodes.append_range(graph.sorted_nodes());
      nodes.push_back(graph.output_node);
    });
    for (Node* node : nodes) {
      if (node->output() && plan_.values[node->output()->id]) retype_attributes(*node, to_);
      for (size_t index = 0; index < node->inputs().size(); ++index) {
        Value* input = node->input(index);
        if (input && is_retyped(*node, index) != plan_.values[input->id]) node->set_input(index, twin_of(*input));
      }
    }
  }

 private:
  bool is_retyped(const Node& node, size_t input) const {
    const std::vector<bool>& reads = plan_.reads[node.id];
    return input < reads.size() && reads[input];
  }

  void convert_ports(Graph& graph) const {
    const auto retype = [&](Port& port) {
      if (port.type.dtype == from_) port.type.dtype = to_;
    };
    for (GraphInput& input : graph.inputs) {
      if (!plan_.values[input.value->id]) continue;
      retype(input.port);
      if (input.default_value) input.default_value = settled(converted(input.default_value, to_));
    }
    for (size_t index = 0; index < graph.output_ports.size(); ++index) {
      if (is_retyped(*graph.output_node, index)) retype(graph.output_ports[index]);
    }
  }

  /// The value in the one of the two types that it does not have.
  Value* twin_of(Value& value) {
    Value*& twin = twins_[value.id];
    if (twin) return twin;
    const DType dtype = plan_.values[value.id] ? from_ : to_;
    const bool saturates = dtype == to_ && plan_.wide_values[value.id];
    if (value.constant && !saturates)
      return twin = value.graph->add_constant(settled(converted(value.constant, dtype)), value.name);

    Inserter builder(*value.graph, value.producer ? value.producer->position : 0);
    Value* source = &value;
    if (saturates) {
      source = builder.clip(source, {.low = -kLargestHalf, .high = kLargestHalf});
    } else if (value.producer && value.producer->op == Op::Cast && value.producer->input(0)->dtype() != DType::String) {
      source = value.producer->input(0);  // One Cast, not two.
    }
    twin = builder.add(Op::Cast, {source}, {{"to", static_cast<int64_t>(dtype)}});
    twin->name = fmt::format("{}_{}", value.name, name_of(dtype));
    return twin;
  }

  Model& model_;
  DType from_;
  DType to_;
  PrecisionPlan plan_;
  std::vector<Value*> twins_;  // By value id.
};

void convert(Session& session, DType from, DType to, bool keep_io_types) {
  Model& model = session.model;
  infer_model(model, session.options.inference);
  PrecisionPlan plan = plan_precision(model, from, to, keep_io_types);
  if (plan.untyped_nodes > 0) {
    session.warn(fmt::format("{} nodes are not converted to {}: they read results of unknown type", plan.untyped_nodes,
                             name_of(to)));
  }
  Converter(model, from, to, std::move(plan)).run();
  model.forget_inference();
}

}  // namespace

void convert_dtype(Session& session, DType to, bool keep_io_types) {
  if (to == DType::Float16) {
    const auto stays_float = [](const GraphInput& input) {
      return input.default_value && input.default_value->dtype == DType::Float;
    };
    if (std::ranges::any_of(session.model.graph().inputs, stays_float)) {
      session.warn("initializers that are also inputs stay float; --freeze-initializers lets them become float16");
    }
    convert(session, DType::Float, to, keep_io_types);
    return;
  }
  for (const DType from : {DType::Float16, DType::BFloat16}) convert(session, from, to, keep_io_types);
}

}  // namespace onnxslim
