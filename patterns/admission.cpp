#include "patterns/admission.h"

#include <algorithm>
#include <array>
#include <compare>

#include "patterns/guards.h"

namespace onnxslim {
namespace {

using Effect = Patch::Effect;

constexpr int64_t kAlwaysAllowedGrowth = 1024;
constexpr int64_t kLargeWeight = int64_t{64} * 1024;
constexpr int64_t kPortableRank = 5;

// Compared in this order.
struct Cost {
  int64_t nodes = 0;
  int64_t transposes = 0;
  int64_t working_nodes = 0;
  int64_t computed_inputs = 0;
  int64_t transposed_axes = 0;
  auto operator<=>(const Cost&) const = default;
};

Cost cost_of(const std::vector<Node*>& nodes) {
  Cost cost{.nodes = std::ssize(nodes)};
  for (const Node* node : nodes) {
    cost.transposes += node->op == Op::Transpose ? 1 : 0;
    cost.working_nodes += node->op == Op::Identity ? 0 : 1;
    cost.computed_inputs +=
        std::ranges::count_if(node->inputs(), [](Value* input) { return input && !input->constant; });
    cost.transposed_axes += node->op == Op::Transpose ? node->input(0)->rank() : 0;
  }
  return cost;
}

// ONNX wants a node of the graph's own behind each output, so writing adds an Identity where there is none.
int64_t identities_needed(const Patch& patch) {
  int64_t needed = 0;
  std::vector<const Value*> outputs;
  for (const auto& [old, replacement] : patch.replacements()) {
    if (replacement->constant || !old->is_graph_output()) continue;
    const bool is_taken = replacement->is_graph_output() || std::ranges::contains(outputs, replacement);
    needed += !replacement->producer || replacement->graph != old->graph || is_taken ? 1 : 0;
    outputs.push_back(replacement);
  }
  return needed;
}

// One node for another that reads from a step further up. That may free the node between, and cannot go on for ever.
bool is_shortcut(const Effect& effect) {
  if (effect.added.size() != 1 || effect.erased.size() != 1) return false;
  const Value* source = effect.added.front()->input(0);
  const Value* skipped = effect.erased.front()->input(0);
  return source && !source->constant && skipped && skipped->producer && skipped->producer->input(0) == source;
}

// The same operator on the same data, with its sizes given in another way.
bool is_respelt(const Node& old, const Effect& effect) {
  const bool takes_sizes = old.op == Op::Reshape || old.op == Op::Slice || old.op == Op::Expand || old.op == Op::Resize;
  return takes_sizes && std::ranges::any_of(effect.added, [&](const Node* node) {
           return node->op == old.op && node->input(0) == old.input(0);
         });
}

Verdict check_spared(const Node& old, const Effect& effect) {
  if (old.kept) return refuse("a node that it would remove is kept on request");
  if (old.contradictory) return refuse("a node that it would remove cannot accept its inputs");
  if (is_quantization(old) || (is_quantized_operator(old) && !is_respelt(old, effect))) {
    return refuse("it would part a quantized operator from its QuantizeLinear or DequantizeLinear");
  }
  return {};
}

int64_t highest_rank(const std::vector<Node*>& nodes) {
  int64_t highest = kPortableRank;
  for (const Node* node : nodes) {
    for (const auto* values : {&node->inputs(), &node->outputs}) {
      for (const Value* value : *values) highest = std::max(highest, value ? value->rank() : 0);
    }
  }
  return highest;
}

// The cap on one patch is what decides in practice, so that a second run, with a fresh allowance, decides alike.
bool fits_size_rule(const Session& session, int64_t growth) {
  if (growth <= kAlwaysAllowedGrowth) return true;
  if (session.options.size_threshold) return std::cmp_less_equal(growth, *session.options.size_threshold);
  return growth <=
         std::min({kLargeWeight, static_cast<int64_t>(session.model.original_size / 1000), session.spare_bytes});
}

bool would_crash_runtime(const Patch& patch, const Effect& effect) {
  const auto crashes = [](const Value* value, const Node& reader) {
    return value && value->dtype() == DType::Float16 && value->producer && crashes_in_float16(*value->producer, reader);
  };
  for (const Node* node : effect.added) {
    if (crashes(node->input(0), *node) || crashes(node->input(1), *node)) return true;
  }
  return std::ranges::any_of(patch.replacements(), [&](const auto& pair) {
    return std::ranges::any_of(pair.first->uses(), [&](const Use& use) { return crashes(pair.second, *use.node); });
  });
}

// ONNX Runtime's CPU kernels move bfloat16 but hardly compute with it, and do less still with narrower types. Where the
// old nodes compute with it, the model is meant for other kernels.
bool needs_rare_kernel(const Node& added, const Effect& effect) {
  static constexpr std::array kMoves = {Op::Cast, Op::Concat, Op::Gather, Op::Identity, Op::Shape,
                                        Op::Size, Op::Slice,  Op::Split,  Op::Transpose};
  const auto only_moves = [](const Node& node) { return is_view(node) || std::ranges::contains(kMoves, node.op); };
  const DType dtype = added.output() ? added.output()->dtype() : DType::Undefined;
  if (dtype < DType::BFloat16 || (dtype == DType::BFloat16 && only_moves(added))) return false;
  return std::ranges::none_of(effect.erased, [&](const Node* old) {
    if (!old->output() || old->output()->dtype() != dtype) return false;
    return old->op == added.op || (dtype == DType::BFloat16 && !only_moves(*old) && old->op != Op::ConstantOfShape);
  });
}

// Work on data must not move into a subgraph, which may run many times.
bool pulls_work_inward(const Patch& patch, const Effect& effect) {
  const Graph* graph = patch.replacements().front().first->graph;
  return !effect.added.empty() && std::ranges::any_of(effect.erased, [&](const Node* node) {
    return node->graph != graph && !(node->output() && node->output()->type.contents);
  });
}

}  // namespace

Verdict check_promise(const Patch& patch, const Effect& effect) {
  if (const Verdict checked = patch.check(); !checked.accepted()) return checked;
  for (const auto& [old, replacement] : patch.replacements()) {
    if (old->producer && old->producer->kept) return refuse("the node is kept on request");
  }
  for (const Node* old : effect.erased) {
    if (const Verdict spared = check_spared(*old, effect); !spared.accepted()) return spared;
  }
  const auto is_container = [](const auto& pair) { return pair.first->type.kind != TypeKind::Tensor; };
  if (patch.opset() < 16 && std::ranges::any_of(patch.replacements(), is_container) && identities_needed(patch) > 0) {
    return refuse("an output would need an Identity, which takes only tensors in this opset");
  }
  if (highest_rank(effect.added) > highest_rank(effect.erased)) return refuse("a tensor would get too high a rank");
  if (!fits_size_rule(patch.session(), effect.constant_growth)) return refuse("the constants would grow too much");
  return {};
}

Verdict admit(const Patch& patch) {
  const Effect effect = patch.effect();
  if (const Verdict promised = check_promise(patch, effect); !promised.accepted()) return promised;
  const auto is_to_be_expanded = [&](const Node* node) {
    return std::ranges::contains(patch.options().expand_ops, node->type);
  };
  if (std::ranges::any_of(effect.added, is_to_be_expanded))
    return refuse("--expand-ops names an operator that it adds");
  if (std::ranges::any_of(effect.added, [&](const Node* node) { return needs_rare_kernel(*node, effect); }))
    return refuse("ONNX Runtime may have no kernel for this element type");
  if (would_crash_runtime(patch, effect)) return refuse("ONNX Runtime would crash on the result in float16");
  if (pulls_work_inward(patch, effect)) return refuse("it would move work into a subgraph");
  const Cost before = cost_of(effect.erased);
  Cost after = cost_of(effect.added);
  const int64_t identities = identities_needed(patch);
  after.nodes += identities;
  after.computed_inputs += identities;
  if (after < before || (after == before && is_shortcut(effect))) return {};
  return refuse("the graph would get no smaller, as other nodes or outputs need the values in between");
}

}  // namespace onnxslim
