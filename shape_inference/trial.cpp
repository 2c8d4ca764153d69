#include "shape_inference/trial.h"

#include "lib/dim/dim_table.h"
#include "shape_inference/engine.h"

namespace onnxslim {
namespace {

constexpr uint32_t kTrialScope = UINT32_MAX;  // No graph has this id.

Value* constant_condition(const Node& choice, bool truth) {
  return choice.graph->add_constant(tensor_from_ints(DType::Bool, {}, Ints{truth ? 1 : 0}));
}

bool succeeds_with(Model& model, std::span<Node* const> nodes, bool truth) {
  DimTable& dims = model.dims();
  const DimTable::Scope scope(dims, kTrialScope);
  nodes.front()->set_input(0, constant_condition(*nodes.front(), truth));
  // Inference puts its facts into the types that it reads, also those of values made before these nodes.
  std::vector<std::pair<Value*, Type>> read;
  for (const Node* node : nodes) {
    for (Value* input : node->inputs()) {
      if (input && !input->constant) read.emplace_back(input, input->type);
    }
  }
  const bool succeeds = Inference(model).infer_nodes(nodes);
  for (auto& [value, type] : read) {
    value->type = std::move(type);
    value->type_epoch = 0;
  }
  // What was learnt holds for this branch alone.
  dims.forget_facts(kTrialScope);
  for (const Node* node : nodes) {
    for (Graph* subgraph : node->subgraphs()) {
      for_each_graph(*subgraph, [&](const Graph& graph) { dims.forget_facts(graph.id); });
    }
  }
  return succeeds;
}

}  // namespace

bool decide_by_trial(Model& model, std::span<Node* const> nodes) {
  Node& choice = *nodes.front();
  Value* condition = choice.input(0);
  const bool may_be_true = succeeds_with(model, nodes, true);
  const bool is_decided = may_be_true != succeeds_with(model, nodes, false);
  choice.set_input(0, is_decided ? constant_condition(choice, may_be_true) : condition);
  Inference(model).infer_nodes(nodes);
  return is_decided;
}

}  // namespace onnxslim
