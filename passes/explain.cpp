#include "passes/explain.h"

#include <algorithm>

#include "lib/suggest.h"
#include "patterns/driver.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

std::vector<PortSummary> summaries_of(const std::vector<Value*>& values) {
  std::vector<PortSummary> summaries;
  for (const Value* value : values) {
    if (value) summaries.push_back({value->name, (value->constant ? "constant " : "") + to_string(value->type)});
  }
  return summaries;
}

bool reads_only_constants(const Node& node) {
  return node.subgraphs().empty() &&
         std::ranges::all_of(node.inputs(), [](const Value* input) { return !input || input->constant; });
}

// What keeps the passes, and most patterns, away from it.
const char* general_reason(const Node& node) {
  if (node.kept) return "it is protected by --keep-nodes, --keep-ops or --expand-ops";
  if (node.contradictory) return "it cannot accept its inputs, so it is left alone";
  if (is_quantization(node) || is_quantized_operator(node)) return "it is part of a quantized operator";
  if (node.op == Op::Other) return "its operator is not one that is rewritten";
  if (!is_deterministic(node)) return "its results may differ from run to run, so it is neither folded nor merged";
  if (reads_only_constants(node)) {
    return "its inputs are constants, but folding it is switched off, fails, or would grow the file (--size-threshold)";
  }
  return nullptr;
}

}  // namespace

std::vector<Node*> nodes_called(Model& model, const std::string& name) {
  std::vector<Node*> by_name;
  std::vector<Node*> by_type;
  const std::string type = lowercase(name);
  const auto has_name = [&](const Value* value) { return value && value->name == name; };
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (Node* node : graph.sorted_nodes()) {
      if (node->name == name || std::ranges::any_of(node->outputs, has_name)) by_name.push_back(node);
      if (lowercase(node->type) == type || lowercase(qualified_type(*node)) == type) by_type.push_back(node);
    }
  });
  // A value named "add" must not hide the operator Add, nor the other way round.
  const bool is_exact_type = !by_type.empty() && by_type.front()->type == name;
  return by_name.empty() || is_exact_type ? by_type : by_name;
}

Explanation explain(Session& session, Node& node) {
  Explanation explanation{node.describe(), summaries_of(node.inputs()), summaries_of(node.outputs)};
  if (const char* reason = general_reason(node)) explanation.reasons.push_back({"", reason});
  for (Refusal& refusal : explain_node(session, node)) {
    explanation.reasons.push_back({std::string(refusal.pattern), std::move(refusal.reason)});
  }
  if (explanation.reasons.empty()) explanation.reasons.push_back({"", "no pattern starts at this operator"});
  return explanation;
}

}  // namespace onnxslim
