// Work that written-out attention repeats for each head or each layer.
#include "patterns/attention/match.h"
#include "patterns/attention/support.h"
#include "patterns/cleanup/elements.h"
#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

// A mask for scores `[B, H * G, S, T]` as one for `[B, H, G * S, T]`, or null.
Value* for_grouped_queries(Patch& patch, Value* mask, Dim queries, int64_t repeats) {
  const int64_t rank = mask->rank();
  if (rank < 0 || (rank >= 3 && mask->shape()->at(rank - 3) != 1)) return nullptr;
  if (rank < 2 || mask->shape()->at(rank - 2) == 1) return mask;
  return mask->shape()->at(rank - 2) == queries ? patch.concat(Values(repeats, mask), rank - 2) : nullptr;
}

Verdict group_queries(Node& root, Patch& patch) {
  const auto match = made_by(root.input(1), Op::Reshape) ? match_attention(root) : std::nullopt;
  if (!match || match->scores->input(0)->rank() != 4 || match->scores->input(1)->rank() != 4)
    return refuse("it does not end an attention of rank 4");
  Value* value = unrepeated_heads(patch, root.input(1));
  Value* key = value ? unrepeated_heads(patch, swap_last_axes(patch, match->scores->input(1))) : nullptr;
  const Shape& shape = *match->scores->input(0)->shape();
  if (!key || key->shape()->at(1) != value->shape()->at(1) || shape[1] != root.input(1)->shape()->at(1) ||
      shape[1] != match->scores->input(1)->shape()->at(1)) {
    return refuse("its keys and values do not repeat their heads alike");
  }
  const Dim heads = key->shape()->at(1);
  const int64_t repeats = shape[1].offset() / heads.offset();
  Value* query = patch.reshape(match->scores->input(0), {shape[0], heads, shape[2] * repeats, shape[3]});
  if (!query || repeats > 64) return refuse("no constant target groups the queries");
  Value* scores = patch.add(Op::MatMul, {query, swap_last_axes(patch, key)});
  for (const auto& [node, carrier] : match->steps) {
    if (node->output()->type.shape != match->scores->output()->type.shape || is_view(*node) ||
        (node->op == Op::Softmax && axis_of(*node, patch.opset() < 13 ? 1 : -1) != 3)) {
      return refuse("the scores change their shape");
    }
    Values inputs = node->inputs();
    for (Value*& input : inputs) {
      const Node* test = made_by(input, Op::IsNaN);
      input = input == node->input(carrier)                    ? scores
              : test && test->input(0) == node->input(carrier) ? patch.add(Op::IsNaN, {scores})
                                                               : for_grouped_queries(patch, input, shape[2], repeats);
      if (!input) return refuse("a mask differs from head to head");
    }
    scores = patch.add_like(*node, inputs);
  }
  return patch.replace_root(patch.reshape(patch.add(Op::MatMul, {scores, value}), *root.output()->shape()));
}

Verdict merge_masks(Node& root, Patch& patch) {
  const Node* inner = sole_producer(root.input(0));
  if (!inner || inner->op != Op::Add || !is_inside_attention(root))
    return refuse("it does not add a second mask to attention scores");
  Value* first = inner->input(1);
  Value* second = root.input(1);
  if (has_one_use(first) || has_one_use(second) || (first->constant && second->constant))
    return refuse("no other layer adds the same masks");
  Value* both = patch.add(Op::Add, {first, second});
  for (const Use& use : first->uses()) {
    const Node* outer = use.node->op == Op::Add && use.index == 1 ? use.node->output()->only_reader() : nullptr;
    if (!outer || outer->op != Op::Add || outer->graph != root.graph || outer->input(1) != second) continue;
    Value* scores = use.node->input(0);
    if (broadcasts_into(both, scores) && is_inside_attention(*outer))
      std::ignore = patch.replace(outer->output(), patch.add(Op::Add, {scores, both}));
  }
  return {};
}

}  // namespace

Patterns attention_sharing_patterns() {
  return {
      {"GroupQueries",
       {Op::MatMul},
       group_queries,
       "Attention on repeated heads of k and v = attention of each head with all the queries that share it",
       Gate::Aggressive},
      {"MergeMasks",
       {Op::Add},
       merge_masks,
       "(scores + a) + b = scores + (a + b), for all layers that share a and b",
       Gate::Aggressive},
  };
}

}  // namespace onnxslim
