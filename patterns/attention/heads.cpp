#include <algorithm>

#include "patterns/algebra.h"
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

// Attention and RotaryEmbedding cut heads themselves, so the layout operators before them can go.
Verdict split_heads_inside(Node& root, Patch& patch) {
  std::vector<Columns> wanted;
  for (Value* heads : std::span(root.inputs()).first(3)) {
    if (heads->rank() != 4) return refuse("its inputs do not have rank 4");
    const Node* rotary = made_by(heads, Op::RotaryEmbedding);
    const auto columns = columns_of(rotary ? rotary->input(0) : heads);
    if (!columns) return refuse("an input is not cut from a value with a row for each token");
    wanted.push_back(*columns);
  }
  const Values rows = cut_columns(patch, wanted);
  if (rows.empty() || !root.output()->shape()) return refuse("no constant target gives a row for each token");
  const auto heads_of = [&](size_t index) { return root.input(index)->shape()->at(1).offset(); };
  Values inputs = root.inputs();
  for (size_t index = 0; index < rows.size(); ++index) {
    const Node* rotary = made_by(std::exchange(inputs[index], rows[index]), Op::RotaryEmbedding);
    if (!rotary) continue;
    Values operands = rotary->inputs();
    operands[0] = rows[index];
    Attributes attributes = rotary->attributes;
    set_attribute(attributes, "num_heads", heads_of(index));
    inputs[index] = patch.add_like(*rotary, operands, attributes).front();
  }
  Attributes attributes = root.attributes;
  set_attribute(attributes, "q_num_heads", heads_of(0));
  set_attribute(attributes, "kv_num_heads", heads_of(1));
  const Values results = patch.add_like(root, inputs, attributes);
  for (size_t index = 1; index < results.size(); ++index) {
    if (results[index]) std::ignore = patch.replace(root.outputs[index], results[index]);
  }
  const Shape& shape = *root.output()->shape();
  Value* by_token = patch.reshape(results[0], {shape[0], shape[2], shape[1], shape[3]});
  const Ints swap{0, 2, 1, 3};
  const Node* next = root.output()->only_reader();
  if (next && next->op == Op::Transpose && next->graph == root.graph && transpose_perm(*next) == swap)
    return patch.replace(next->output(), by_token);
  return patch.replace_root(by_token ? patch.transpose(by_token, swap) : nullptr);
}

// Where a scale comes last, what it scales.
Value* before_scale(Value* x) {
  const auto line = look_through({x});
  return line ? line->x : x;
}

Verdict transpose_heads_once(Node& root, Patch& patch) {
  const auto match = match_attention(root);
  if (!match) return refuse("it does not end an attention");
  const Values heads{before_scale(match->scores->input(0)), before_scale(match->scores->input(1)), root.input(1)};
  std::vector<Columns> wanted;
  for (size_t index = 0; index < heads.size(); ++index) {
    const auto columns = heads[index]->graph == root.graph ? columns_of(heads[index], index == 1) : std::nullopt;
    const int64_t first = wanted.empty() ? 0 : wanted.back().first + wanted.back().count;
    if (!columns || columns->first != first || (index > 0 && !columns->shares_source_with(wanted.front()))) {
      return refuse("query, key and value are not cut from one value, in that order");
    }
    wanted.push_back(*columns);
  }
  const Dim size = heads[0]->shape()->back();
  Shape cut = wanted.front().stored_shape();
  if (heads[2]->shape()->back() != size || heads[1]->shape()->at(2) != size ||
      cut.back() != wanted.back().first + wanted.back().count) {
    return refuse("the heads differ in size, or leave columns over");
  }
  cut.back() = exact_div(cut.back(), size);
  cut.push_back(size);
  Value* all = patch.reshape(wanted.front().source, cut);
  if (!all) return refuse("no constant target cuts the heads");
  Ints counts;
  for (const Value* one : heads) counts.push_back(one->shape()->at(1).offset());
  Values pieces =
      patch.split(patch.transpose(all, wanted.front().sequence_first ? Ints{1, 2, 0, 3} : Ints{0, 2, 1, 3}), 1, counts);
  pieces[1] = swap_last_axes(patch, pieces[1]);
  for (size_t index = 0; index < heads.size(); ++index) std::ignore = patch.replace(heads[index], pieces[index]);
  return {};
}

}  // namespace

Patterns attention_head_patterns() {
  return {
      {"AttentionHeads",
       {Op::Attention},
       split_heads_inside,
       "Attention(T(Reshape(q)), ...) = T(Reshape(Attention(q, ...))), with the numbers of heads as attributes",
       Gate::ChosenOpset},
      {"TransposeHeadsOnce",
       {Op::MatMul},
       transpose_heads_once,
       "q, k, v = Split(T(Reshape(x))), however else they were cut from x",
       Gate::Aggressive},
  };
}

}  // namespace onnxslim
