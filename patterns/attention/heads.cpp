#include "patterns/attention/heads.h"
#include "patterns/fusion/algebra.h"

#include <algorithm>

#include "patterns/attention/columns.h"
#include "patterns/attention/match.h"
#include "patterns/attention/support.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

// Each as `[B, S, H * D]`. Those with one source share a Split.
Values cut_columns(Patch& patch, const std::vector<Columns>& wanted) {
  Values results(wanted.size());
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (results[index]) continue;
    const Columns& one = wanted[index];
    Value* rows = view_as(patch, one.source, one.stored_shape());
    if (!rows) return {};
    if (one.sequence_first) rows = patch.transpose(rows, {1, 0, 2});
    Ints cuts{0, one.tokens[2].offset()};
    for (const Columns& other : wanted) {
      if (one.shares_source_with(other)) cuts.append_range(Ints{other.first, other.first + other.count});
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    Ints sizes;
    for (size_t cut = 1; cut < cuts.size(); ++cut) sizes.push_back(cuts[cut] - cuts[cut - 1]);
    const Values pieces = sizes.size() == 1 ? Values{rows} : patch.split(rows, 2, sizes);
    for (size_t other = index; other < wanted.size(); ++other) {
      if (!one.shares_source_with(wanted[other])) continue;
      const size_t piece = std::ranges::find(cuts, wanted[other].first) - cuts.begin();
      if (sizes[piece] != wanted[other].count) return {};
      results[other] = pieces[piece];
    }
  }
  return results;
}

Verdict cut_heads_inside(Node& root, Patch& patch) {
  if (!is_float_or_half(root.input(0)))
    return refuse("ONNX Runtime writes it out for this type, in a way that fails on an empty batch");
  Values inputs = root.inputs();
  Attributes attributes = root.attributes;
  if (!root.output()->shape() || !take_by_token(patch, inputs, attributes)) {
    return refuse("its inputs are not heads cut from values with a row for each token");
  }
  Values results = patch.add_like(root, inputs, attributes);
  for (size_t index = 1; index < results.size(); ++index) {
    if (results[index]) std::ignore = patch.replace(root.outputs[index], results[index]);
  }
  Value* heads = root.output();
  for (const Use& use : root.output()->uses()) {
    if (!zeroes_nan(*use.node) || use.index != 2 || use.node->graph != root.graph || root.output()->uses().size() != 2)
      continue;
    heads = use.node->output();
    results[0] = without_nan(patch, results[0]);
  }
  return replace_heads(patch, heads, results[0]);
}

}  // namespace

bool take_by_token(Patch& patch, Values& inputs, Attributes& attributes) {
  std::vector<Columns> wanted;
  for (Value* heads : std::span(inputs).first(3)) {
    const Node* rotary = made_by(heads, Op::RotaryEmbedding);
    const auto columns = heads->rank() == 4 ? columns_of(rotary ? rotary->input(0) : heads) : std::nullopt;
    if (!columns) return false;
    wanted.push_back(*columns);
  }
  const Values rows = cut_columns(patch, wanted);
  for (size_t index = 0; index < rows.size(); ++index) {
    const Value* heads = std::exchange(inputs[index], rows[index]);
    const int64_t count = heads->shape()->at(1).offset();
    set_attribute(attributes, index == 0 ? "q_num_heads" : "kv_num_heads", count);
    const Node* rotary = made_by(heads, Op::RotaryEmbedding);
    if (!rotary) continue;
    Values operands = rotary->inputs();
    operands[0] = rows[index];
    Attributes own = rotary->attributes;
    set_attribute(own, "num_heads", count);
    inputs[index] = patch.add_like(*rotary, operands, own).front();
  }
  return !rows.empty();
}

const Node* token_transpose_of(const Value* heads) {
  const Node* next = heads->only_reader();
  return next && next->op == Op::Transpose && next->graph == heads->graph && transpose_perm(*next) == Ints{0, 2, 1, 3}
             ? next
             : nullptr;
}

Verdict replace_heads(Patch& patch, Value* heads, Value* by_token) {
  const Shape& shape = *heads->shape();
  Value* cut = patch.reshape(by_token, {shape[0], shape[2], shape[1], shape[3]});
  if (const Node* next = token_transpose_of(heads)) return patch.replace(next->output(), cut);
  return patch.replace(heads, cut ? patch.transpose(cut, {0, 2, 1, 3}) : nullptr);
}

Value* without_nan(Patch& patch, Value* x) {
  return patch.add(Op::Where, {patch.add(Op::IsNaN, {x}), patch.scalar(x->dtype(), 0), x});
}

Patterns attention_head_patterns() {
  return {
      {"AttentionHeads",
       {Op::Attention},
       cut_heads_inside,
       "Attention(T(Reshape(q)), ...) = T(Reshape(Attention(q, ...))), with the numbers of heads as attributes",
       Gate::ChosenOpset},
  };
}

}  // namespace onnxslim
