#include "patterns/layout/chain.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "lib/ops/permutation.h"
#include "lib/ops/views.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

const Node* find_lender(const Chain& lenders, const Shape& from, const Shape& to) {
  const auto found = std::ranges::find_if(lenders, [&](const Node* node) {
    return node->op == Op::Reshape && *node->output()->shape() == to && target_suits(*node, &from);
  });
  return found == lenders.end() ? nullptr : *found;
}

}  // namespace

Node* layout_maker(const Value* value) {
  Node* node = value->producer;
  if (!node || node->contradictory || !value->shape()) return nullptr;
  return (node->op == Op::Transpose || is_view(*node)) && node->input(0)->shape() ? node : nullptr;
}

bool is_free(const Node& node, const Graph* graph) {
  return node.graph == graph && !node.kept && !node.contradictory && !is_quantized_operator(node);
}

const Node* view_maker(const Value& value) {
  const Node* maker = layout_maker(&value);
  return maker && is_view(*maker) ? maker : nullptr;
}

bool is_free_view(const Use& use, const Graph* graph) {
  return use.index == 0 && is_view(*use.node) && is_free(*use.node, graph) && use.node->output()->shape();
}

bool is_broadcast_operand(const Node& node, const Value& operand) {
  constexpr size_t kFewReaders = 2;
  return operand.uses().size() > kFewReaders && is_elementwise(node.op) && *operand.shape() != *node.output()->shape();
}

std::vector<const Node*> in_running_order(const std::vector<const Node*>& region) {
  std::vector<const Node*> order;
  std::unordered_set<const Node*> waiting(region.begin(), region.end());
  const std::function<void(const Node*)> place = [&](const Node* node) {
    if (waiting.erase(node) == 0) return;
    for (const Value* input : node->inputs()) {
      if (const Node* between = input ? layout_maker(input) : nullptr) place(between->input(0)->producer);
      if (input) place(input->producer);
    }
    order.push_back(node);
  };
  std::ranges::for_each(region, place);
  return order;
}

std::vector<Use> sorted_uses(const Value& value) {
  std::vector<Use> uses = value.uses();
  std::ranges::sort(uses, {}, [](const Use& use) { return std::pair(use.node->position, use.node->id); });
  return uses;
}

std::optional<Transposed> as_transposed(const Value* value) {
  const Node* maker = made_by(value, Op::Transpose);
  const std::optional<Ints> perm = maker ? transpose_perm(*maker) : std::nullopt;
  return perm ? std::optional(Transposed{maker->input(0), *perm}) : std::nullopt;
}

Chain chain_before(const Value* value) {
  Chain chain;
  for (const Node* node = layout_maker(value); node && chain.size() < kMaxChain;) {
    chain.insert(chain.begin(), node);
    node = node->input(0)->uses().size() == 1 ? layout_maker(node->input(0)) : nullptr;
  }
  return chain;
}

Chain chain_after(const Value* value) {
  Chain chain;
  while (value->uses().size() == 1 && chain.size() < kMaxChain) {
    const auto [reader, index] = value->uses().front();
    if (index != 0 || reader->graph != value->graph || !reader->output() || !layout_maker(reader->output())) break;
    chain.push_back(reader);
    value = reader->output();
  }
  return chain;
}

std::optional<Reordering> reordering_of(const Chain& chain) {
  Reordering reordering;
  for (const Node* node : chain) {
    if (node->op != Op::Transpose) continue;
    const std::optional<Ints> perm = transpose_perm(*node);
    if (!perm || !reordering.transpose(*node->input(0)->shape(), *perm)) return std::nullopt;
  }
  return reordering;
}

std::optional<Spelling> cheapest_spelling(const Reordering& reordering, const Shape& source, const Shape& result,
                                          const Chain& lenders, int opset, int64_t most_nodes) {
  std::optional<Spelling> best;
  const auto consider = [&](const std::optional<Shape>& before, const std::optional<Ints>& perm) {
    if (!before || !perm) return;
    const Shape after = perm->empty() ? *before : permuted(*before, *perm);
    const int64_t nodes = int{source != *before} + int{!perm->empty()} + int{after != result};
    const auto is_sayable = [&](const Shape& from, const Shape& to) {
      return has_view(from, to, opset) || find_lender(lenders, from, to);
    };
    if ((!best || nodes < best->nodes) && is_sayable(source, *before) && is_sayable(after, result)) {
      best = {.before = *before, .perm = *perm, .nodes = nodes};
    }
  };
  if (reordering.keeps_order()) {
    consider(source, Ints());
    return best;
  }
  if (most_nodes < (source.size() == result.size() ? 1 : 2)) return std::nullopt;
  const auto consider_from = [&](const std::optional<Shape>& before) {
    if (before) consider(before, reordering.perm_for(*before, result));
  };
  const Reordering backward = reordering.inverted();
  const auto consider_to = [&](const std::optional<Shape>& after) {
    const std::optional<Ints> back = after ? backward.perm_for(*after, source) : std::nullopt;
    if (back) consider(permuted(*after, *back), inverse(*back));
  };
  consider_from(source);
  if (!best) consider_to(result);
  // The rest have a view on both sides.
  if (!best && most_nodes > 2) consider_from(reordering.factors());
  if (!best && most_nodes > 2) consider_from(reordering.factors_within(source));
  if (!best && most_nodes > 2) consider_to(backward.factors_within(result));
  return best;
}

Value* add_view_of(Patch& patch, Value* x, const Shape& shape, const Chain& lenders) {
  if (!x || !x->shape()) return nullptr;
  if (Value* plain = patch.reshape(x, shape)) return plain;
  const Node* lender = find_lender(lenders, *x->shape(), shape);
  return lender ? patch.add(Op::Reshape, {x, lender->input(1)}, lender->attributes) : nullptr;
}

Value* add_spelling(Patch& patch, Value* x, const Spelling& spelling, const Shape& result, const Chain& lenders) {
  Value* moved = patch.transpose(add_view_of(patch, x, spelling.before, lenders), spelling.perm);
  return add_view_of(patch, moved, result, lenders);
}

Verdict respell(const Chain& chain, Patch& patch) {
  const std::optional<Reordering> reordering = reordering_of(chain);
  if (!reordering) return refuse("a Reshape between the Transposes cuts across their axes");
  Value* x = chain.front()->input(0);
  const Shape& result = *chain.back()->output()->shape();
  const auto spelling = cheapest_spelling(*reordering, *x->shape(), result, chain, patch.opset());
  if (!spelling) return refuse("no constant Reshape target is right for every size");
  return patch.replace(chain.back()->output(), add_spelling(patch, x, *spelling, result, chain));
}

}  // namespace onnxslim
