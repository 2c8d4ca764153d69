#include "passes/dead_code.h"

#include <algorithm>
#include <ranges>

#include "patterns/guards.h"

namespace onnxslim {
namespace {

bool is_dead(const Node& node, const Options& options) {
  if (std::ranges::any_of(node.outputs, [](const Value* output) { return output && !output->uses().empty(); })) {
    return false;
  }
  return !is_unknown(node) && !(node.kept && is_kept_by_user(node, options));
}

int64_t sweep(Graph& graph, const Options& options) {
  int64_t erased = 0;
  for (Node* node : graph.sorted_nodes() | std::views::reverse) {
    if (is_dead(*node, options)) {
      graph.erase(*node);
      ++erased;
      continue;
    }
    for (Graph* subgraph : node->subgraphs()) erased += sweep(*subgraph, options);
  }
  return erased;
}

}  // namespace

void remove_dead_code(Session& session) {
  if (!session.may_step()) return;
  if (const int64_t erased = sweep(session.model.graph(), session.options)) session.record("DeadCode", erased);
}

}  // namespace onnxslim
