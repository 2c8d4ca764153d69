#include <algorithm>
#include <unordered_set>

#include "lib/ops/control_flow.h"
#include "passes/control_flow.h"
#include "passes/subgraph_edits.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

constexpr std::string_view kName = "PruneSubgraph";

using Mask = std::vector<bool>;

/// Keeps the entries from `first` on that `live` marks, and all that it does not reach.
template <typename T>
std::vector<T> without_dead(std::vector<T> items, const Mask& live, size_t first = 0) {
  std::vector<T> kept;
  for (size_t index = 0; index < items.size(); ++index) {
    if (index < first || index - first >= live.size() || live[index - first]) kept.push_back(std::move(items[index]));
  }
  return kept;
}

void keep_outputs(Graph& graph, const Mask& live, size_t first = 0) {
  graph.output_node->set_inputs(without_dead(graph.outputs(), live, first));
  graph.output_ports = without_dead(std::move(graph.output_ports), live, first);
}

Mask read_outputs(const Node& node) {
  Mask read;
  for (const Value* output : node.outputs) read.push_back(output && !output->uses().empty());
  return read;
}

/// Returns whether anything read `old`.
bool redirect(Value* old, Value& replacement) {
  if (!old || old->uses().empty() || !may_forward(old)) return false;
  replace_all_uses(*old, replacement);
  return true;
}

/// Whether some outputs are dead. With all of them dead, the node is dead code.
bool is_partial(const Mask& live) { return std::ranges::contains(live, true) && std::ranges::contains(live, false); }

bool prune_if(Node& node, const Branches& branches) {
  bool changed = false;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    Value* result = behind_identities(branches.if_true->outputs()[index]);
    if (result != behind_identities(branches.if_false->outputs()[index])) continue;
    changed = redirect(node.output(index), *result) || changed;
  }
  const Mask live = read_outputs(node);
  if (!is_partial(live)) return changed;
  keep_outputs(*branches.if_true, live);
  keep_outputs(*branches.if_false, live);
  node.outputs = without_dead(node.outputs, live);
  return true;
}

/// A state that the body returns as it got it, or sets to its initial value, has that value throughout.
bool forward_constant_state(Node& node, const Body& body) {
  bool changed = false;
  for (size_t index = 0; index < body.states; ++index) {
    Value* initial = node.input(body.first_state + index);
    Value* inside = body.graph->inputs[body.first_state + index].value;
    const Value* next = behind_identities(body.graph->outputs()[body.first_result + index]);
    if (next != inside && next != initial) continue;
    changed = redirect(inside, *initial) || changed;
    changed = redirect(node.output(index), *initial) || changed;
  }
  return changed;
}

/// While a body runs its condition holds, unless the Loop has none and the body computes one.
bool fix_running_condition(const Node& loop, Graph& body) {
  Value* condition = body.inputs[1].value;
  if (condition->rank() < 0 || (!loop.input(1) && behind_identities(body.outputs()[0]) != condition)) return false;
  return redirect(condition, *body.add_constant(tensor_from_ints(DType::Bool, Ints(condition->rank(), 1), Ints{1})));
}

/// The values that the live results need. It marks each state that they read as live too.
std::unordered_set<const Value*> needed_values(const Body& body, Mask& live) {
  std::unordered_map<const Value*, size_t> state_of;
  for (size_t index = 0; index < body.states; ++index) {
    state_of[body.graph->inputs[body.first_state + index].value] = index;
  }
  std::unordered_set<const Value*> needed;
  std::vector<Value*> pending = without_dead(body.graph->outputs(), live, body.first_result);
  for (const Node* inner : body.graph->nodes()) {
    if (!is_unknown(*inner)) continue;  // Like dead code, it stays.
    pending.append_range(inner->inputs());
    pending.append_range(captured_values(*inner));
  }
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || value->graph != body.graph || !needed.insert(value).second) continue;
    if (value->producer) {
      pending.append_range(value->producer->inputs());
      pending.append_range(captured_values(*value->producer));
    } else if (const auto state = state_of.find(value); state != state_of.end()) {
      live[state->second] = true;
      pending.push_back(body.graph->outputs()[body.first_result + state->second]);
    }
  }
  return needed;
}

bool drop_dead_results(Node& node, const Body& body, int64_t& nodes_removed) {
  Mask live = read_outputs(node);
  // Before opset 11 a Loop needs a state.
  if (node.op == Op::Loop && body.states > 0 && body.graph->model->opset() < 11) live[0] = true;
  const auto needed = needed_values(body, live);
  if (!is_partial(live)) return false;

  keep_outputs(*body.graph, live, body.first_result);
  for (Node* inner : body.graph->nodes()) {
    const auto is_needed = [&](const Value* value) { return needed.contains(value); };
    if (std::ranges::any_of(inner->outputs, is_needed) || is_unknown(*inner)) continue;
    body.graph->erase(*inner);
    ++nodes_removed;
  }
  node.outputs = without_dead(node.outputs, live);
  const Mask live_states(live.begin(), live.begin() + body.states);
  body.graph->inputs = without_dead(std::move(body.graph->inputs), live_states, body.first_state);
  node.set_inputs(without_dead(node.inputs(), live_states, body.first_state));
  for (const std::string_view name : {"scan_output_axes", "scan_output_directions"}) {
    const Ints entries = without_dead(node.ints_or(name, {}), Mask(live.begin() + body.states, live.end()));
    remove_attribute(node.attributes, name);
    if (!entries.empty()) set_attribute(node.attributes, name, entries);
  }
  return true;
}

}  // namespace

void prune_subgraphs(Session& session) {
  rewrite_control_flow(session, [&](Node& node) {
    bool changed = false;
    int64_t nodes_removed = 0;
    if (const auto branches = branches_of(node)) changed = prune_if(node, *branches);
    if (const auto body = body_of(node)) {
      changed = !carries_optional(node) && forward_constant_state(node, *body);
      changed = (node.op == Op::Loop && fix_running_condition(node, *body->graph)) || changed;
      changed = drop_dead_results(node, *body, nodes_removed) || changed;
    }
    if (changed) session.record(kName, nodes_removed);
  });
}

}  // namespace onnxslim
