#include "passes/subgraph_edits.h"

#include <algorithm>

#include "patterns/guards.h"

namespace onnxslim {
namespace {

bool may_rewrite(const Node& node) {
  bool is_free = !node.kept && !node.contradictory && !must_hide_failure(*node.graph);
  for (const Graph* subgraph : node.subgraphs()) {
    for_each_node(*subgraph, [&](const Node& inner) { is_free = is_free && !inner.kept; });
  }
  return is_free;
}

}  // namespace

void rewrite_control_flow(Session& session, const std::function<void(Node&)>& rewrite) {
  std::vector<Node*> owners;  // Outer ones first.
  for_each_graph(session.model.graph(), [&](Graph& graph) {
    if (std::ranges::none_of(graph.owners(), is_control_flow)) return;
    std::ranges::copy_if(graph.sorted_nodes(), std::back_inserter(owners), is_control_flow);
  });
  const uint64_t steps_before = session.journal.steps;
  for (Node* node : owners) {
    if (node->graph && session.may_step() && may_rewrite(*node)) rewrite(*node);
  }
  if (session.journal.steps != steps_before) infer_model(session.model, session.options.inference);
}

void hoist(Graph& subgraph) {
  Graph& outer = *subgraph.parent();
  const auto adopt_inputs = [&](const Node& node) {
    for (Value* value : node.inputs()) {
      if (value && value->graph == &subgraph) value->graph = &outer;
    }
  };
  for_each_node(subgraph, adopt_inputs);
  for_each_graph(subgraph, [&](const Graph& graph) { adopt_inputs(*graph.output_node); });
  outer.sparse_initializers.append_range(subgraph.sparse_initializers);
  subgraph.sparse_initializers.clear();
  for (Node* node : subgraph.sorted_nodes()) {
    subgraph.detach(*node);
    outer.insert(*node, subgraph.owner->position);
  }
}

bool may_forward(const Value* value) {
  if (!value || value->type.kind == TypeKind::Tensor || !value->is_graph_output()) return true;
  const int opset = value->graph->model->opset();
  return opset < 11 || opset >= (value->type.kind == TypeKind::Sequence ? 14 : 16);
}

void replace_node(Session& session, std::string_view rewrite, Node& node, std::span<Value* const> results) {
  for (size_t index = 0; index < results.size(); ++index) {
    if (node.output(index)) replace_all_uses(*node.output(index), *results[index]);
  }
  int64_t removed = 1;
  for (const Graph* subgraph : node.subgraphs()) for_each_node(*subgraph, [&](const Node&) { ++removed; });
  node.graph->erase(node);
  session.record(rewrite, removed);
}

bool carries_optional(const Node& loop) {
  return std::ranges::any_of(loop.subgraph("body")->inputs, [](const GraphInput& input) {
    return input.port.type.kind == TypeKind::Optional || input.value->type.kind == TypeKind::Optional;
  });
}

}  // namespace onnxslim
