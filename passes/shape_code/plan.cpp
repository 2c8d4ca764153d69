#include "passes/shape_code/plan.h"

#include <algorithm>

#include "patterns/guards.h"
#include "shape_inference/inference.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

// More than any node's position, which only breaks ties.
constexpr int64_t kNodeCost = int64_t{1} << 32;
// Old code longer than this is surely the dearer option, so it is not counted to its end.
constexpr size_t kMaxNodesCounted = 64;

bool measures(const Node& node) { return node.op == Op::Shape || node.op == Op::Size; }

bool has_known_contents(const Value* value) {
  return value && value->type.contents && std::ranges::all_of(*value->type.contents, &Dim::known);
}

}  // namespace

bool is_shape_code(const Node& node) {
  if (node.op >= Op::Other || node.kept || !std::ranges::all_of(node.outputs, has_known_contents)) return false;
  if (node.op == Op::Identity && node.output()->is_graph_output()) return false;  // Writing would put it back.
  const auto is_known = [](const Value* input) { return !input || input->constant || has_known_contents(input); };
  return measures(node) || (std::ranges::all_of(node.inputs(), is_known) && node.subgraphs().empty() &&
                            !is_quantization(node) && is_deterministic(node));
}

Values ShapePlan::add_node(Op op, Values inputs, Attributes attributes, size_t output_count) {
  if (std::ranges::contains(inputs, nullptr)) return Values(output_count);
  Node& node = graph_.model->new_node(graph_, op, std::move(inputs), std::move(attributes), output_count);
  infer_node(*graph_.model, node);
  return node.outputs;
}

Value* ShapePlan::constant(TensorPtr tensor) {
  Value* value = graph_.add_constant(std::move(tensor));
  refresh_type(graph_.model->dims(), *value);
  return value;
}

int64_t ShapePlan::cost_of(const Node& node) const {
  const Node* measured = measures(node) ? node.input(0)->producer : nullptr;
  if (measured == nullptr || measured->graph != &graph_) return kNodeCost;
  // Measuring a tensor keeps its maker alive, and keeps that from being fused with what follows.
  const auto is_measurement = [](const Use& use) { return measures(*use.node); };
  const bool is_only_measured = std::ranges::all_of(node.input(0)->uses(), is_measurement);
  const bool is_layout = measured->op == Op::Transpose || is_view(*measured);
  const int64_t nodes_held = is_only_measured ? 2 : static_cast<int64_t>(is_layout);
  return (kNodeCost * (1 + nodes_held)) + measured->position + 1;
}

bool ShapePlan::is_open(const Node* node) const {
  return node && !chosen_.contains(node) && (!node->graph || (node->graph == &graph_ && is_shape_code(*node)));
}

int64_t ShapePlan::extra_cost(const Value* value) const {
  std::vector<const Node*> counted;
  const auto count = [&](const Value* read) {
    if (read && !std::ranges::contains(counted, read->producer) && is_open(read->producer)) {
      counted.push_back(read->producer);
    }
  };
  count(value);
  int64_t cost = 0;
  for (size_t next = 0; next < std::min(counted.size(), kMaxNodesCounted); ++next) {
    cost += cost_of(*counted[next]);
    std::ranges::for_each(counted[next]->inputs(), count);
  }
  return cost;
}

Value* ShapePlan::cheapest(const Values& options) const {
  Value* best = nullptr;
  int64_t best_cost = INT64_MAX;
  for (Value* option : options) {
    const int64_t cost = option ? extra_cost(option) : INT64_MAX;
    if (cost < best_cost) std::tie(best, best_cost) = std::pair(option, cost);
  }
  return best;
}

void ShapePlan::choose(Value* value, uint32_t position) {
  for (Values pending{value}; !pending.empty();) {
    Node* node = pending.back() ? pending.back()->producer : nullptr;
    pending.pop_back();
    if (!is_open(node)) continue;
    chosen_.insert(node);
    chosen_cost_ += cost_of(*node);
    pending.append_range(node->inputs());
    if (node->graph) continue;
    node->position = position;
    chosen_new_.push_back(node);
  }
}

int64_t ShapePlan::insert_chosen() {
  for (Node* node : chosen_new_) graph_.insert(*node, node->position);
  return std::ssize(chosen_new_);
}

}  // namespace onnxslim
