#include "passes/expand_ops.h"

#include <algorithm>

#include "passes/opset/definitions.h"
#include "passes/opset/function_bodies.h"

namespace onnxslim {
namespace {

// ONNX Runtime takes a list of one for a scalar here, but the definitions would pass its rank on to the result.
bool has_list_for_scalar(const Node& node) {
  const int64_t harmless = node.op == Op::Clip ? std::max<int64_t>(node.input(0)->rank(), 0) : 0;
  const auto is_list = [&](const Value* input) { return input && (input->rank() < 0 || input->rank() > harmless); };
  return (node.op == Op::Range && std::ranges::any_of(node.inputs(), is_list)) ||
         (node.op == Op::Clip && (is_list(node.input(1)) || is_list(node.input(2))));
}

}  // namespace

bool is_expandable(std::string_view name) {
  const Op op = standard_op(name, kNewestOpset);
  return op != Op::Other && (definition_of(op) || has_function_body(op));
}

bool expand_node(Node& node) {
  if (node.op == Op::Other || node.contradictory) return false;
  if (has_list_for_scalar(node)) return false;
  Editor editor(node, node.graph->model->opset());
  const Definition definition = definition_of(node.op);
  if (definition && !is_numeric(node.input(0)->dtype())) return false;
  const Values results = definition ? definition(node, editor) : add_function_body(node);
  if (results.empty()) return false;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index]) Editor::hand_over(*node.outputs[index], *results.at(index));
  }
  node.graph->erase(node);
  return true;
}

void expand_ops(Session& session) {
  const std::vector<std::string>& wanted = session.options.expand_ops;
  // A definition may use another operator that is to go.
  for (bool changed = !wanted.empty(); changed;) {
    changed = false;
    for_each_graph(session.model.graph(), [&](Graph& graph) {
      for (Node* node : graph.sorted_nodes()) {
        if (node->kept || !node->domain.empty() || !std::ranges::contains(wanted, node->type) || !session.may_step())
          continue;
        const size_t nodes_before = session.model.node_id_limit();
        if (expand_node(*node)) {
          session.record("ExpandOps", 1 - static_cast<int64_t>(session.model.node_id_limit() - nodes_before));
          changed = true;
        } else {
          session.warn(node->describe() + " stays: no definition fits its opset and inputs");
        }
      }
    });
    if (changed) infer_model(session.model, session.options.inference);
  }
}

}  // namespace onnxslim
