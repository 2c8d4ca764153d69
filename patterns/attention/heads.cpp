// Attention and RotaryEmbedding split `[B, S, H * D]` into heads themselves, so the layout operators before them can
// go.
#include <algorithm>

#include "patterns/attention/support.h"
#include "patterns/pattern.h"
#include "patterns/pieces.h"

namespace onnxslim {
namespace {

constexpr size_t kLongestPath = 10;

/// Where a value's elements lie in an earlier, contiguous one.
struct Strided {
  Shape strides;
  Dim offset = 0;
};

Shape contiguous_strides(const Shape& shape) {
  Shape strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) strides.push_back(product(std::span(shape).subspan(axis + 1)));
  return strides;
}

// The strides after a view, unless it merges axes that do not follow one another in memory.
std::optional<Shape> viewed_strides(const Shape& from, const Shape& strides, const Shape& to) {
  std::vector<std::pair<Dim, Dim>> runs;  // Size and stride.
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (runs.empty() || runs.back().second != from[axis] * strides[axis]) runs.emplace_back(1, 0);
    runs.back() = {runs.back().first * from[axis], strides[axis]};
  }
  Shape result(to.size(), 0);
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    if (runs.empty()) return std::nullopt;
    auto& [size, stride] = runs.back();
    result[axis] = stride;
    size = exact_div(size, to[axis]);
    stride = stride * to[axis];
    if (!size.known()) return std::nullopt;
    if (size == 1) runs.pop_back();
  }
  return runs.empty() ? std::optional(result) : std::nullopt;
}

// Moves `place` from the input of the node that makes `result` to that result.
bool follow(Strided& place, const Value& result) {
  const Node& node = *result.producer;
  const Shape& from = *node.input(0)->shape();
  if (node.op == Op::Transpose) {
    const auto perm = transpose_perm(node);
    const Shape before = place.strides;
    for (size_t axis = 0; perm && axis < perm->size(); ++axis) place.strides[axis] = before[(*perm)[axis]];
    return perm.has_value();
  }
  if (info_of(node.op).kind == OpKind::View) {
    const auto strides = viewed_strides(from, place.strides, *result.shape());
    place.strides = strides.value_or(Shape());
    return strides.has_value();
  }
  const auto piece = piece_in(&result);
  if (!piece) return false;
  place.offset = place.offset + (piece->first * place.strides[piece->axis]);
  if (result.rank() < piece->x->rank()) place.strides.erase(place.strides.begin() + piece->axis);
  return true;
}

/// Heads `[B, H, S, D]` that are some columns of a value with a row for each token.
struct Columns {
  Value* source = nullptr;
  Shape tokens;  // B, S and the source's width.
  bool sequence_first = false;
  int64_t first = 0;
  int64_t count = 0;
};

std::optional<Columns> columns_at(Value* source, const Strided& place, const Shape& heads) {
  const Dim width = source->rank() > 0 ? source->shape()->back() : Dim();
  const Dim count = heads[1] * heads[3];
  if (!width.is_constant() || !place.offset.is_constant() || !provably_le(place.offset + count, width) ||
      product(*source->shape()) != heads[0] * heads[2] * width) {
    return std::nullopt;
  }
  const auto steps_by = [&](size_t axis, Dim stride) { return heads[axis] == 1 || place.strides[axis] == stride; };
  const bool batch_first = steps_by(0, heads[2] * width) && steps_by(2, width);
  if (!steps_by(3, 1) || !steps_by(1, heads[3]) ||
      !(batch_first || (steps_by(0, width) && steps_by(2, heads[0] * width))))
    return std::nullopt;
  return Columns{source, {heads[0], heads[2], width}, !batch_first, place.offset.offset(), count.offset()};
}

// From as far back as layout operators lead.
std::optional<Columns> columns_of(Value* heads) {
  Values path{heads};
  for (const Node* node = heads->producer; node && path.size() < kLongestPath; node = path.back()->producer) {
    const bool moves_data = node->op == Op::Transpose || node->op == Op::Split || node->op == Op::Slice ||
                            node->op == Op::Gather || info_of(node->op).kind == OpKind::View;
    if (!moves_data || node->contradictory || !node->input(0)->shape()) break;
    path.push_back(node->input(0));
  }
  for (size_t start = path.size(); start-- > 0;) {
    Strided place{contiguous_strides(*path[start]->shape())};
    size_t next = start;
    while (next > 0 && follow(place, *path[next - 1])) --next;
    if (const auto columns = next == 0 ? columns_at(path[start], place, *heads->shape()) : std::nullopt) return columns;
  }
  return std::nullopt;
}

// Each as `[B, S, H * D]`. Those with one source share a Split.
Values cut_columns(Patch& patch, const std::vector<Columns>& wanted) {
  Values results(wanted.size());
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (results[index]) continue;
    const Columns& one = wanted[index];
    const auto is_alike = [&](const Columns& other) {
      return other.source == one.source && other.tokens == one.tokens && other.sequence_first == one.sequence_first;
    };
    Value* rows = view_as(patch, one.source,
                          one.sequence_first ? Shape{one.tokens[1], one.tokens[0], one.tokens[2]} : one.tokens);
    if (!rows) return {};
    if (one.sequence_first) rows = patch.transpose(rows, {1, 0, 2});
    Ints cuts{0, one.tokens[2].offset()};
    for (const Columns& other : wanted) {
      if (is_alike(other)) cuts.append_range(Ints{other.first, other.first + other.count});
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    Ints sizes;
    for (size_t cut = 1; cut < cuts.size(); ++cut) sizes.push_back(cuts[cut] - cuts[cut - 1]);
    const Values pieces = sizes.size() == 1 ? Values{rows} : patch.split(rows, 2, sizes);
    for (size_t other = index; other < wanted.size(); ++other) {
      if (!is_alike(wanted[other])) continue;
      const size_t piece = std::ranges::find(cuts, wanted[other].first) - cuts.begin();
      if (sizes[piece] != wanted[other].count) return {};
      results[other] = pieces[piece];
    }
  }
  return results;
}

Verdict split_heads_inside(Node& root, Patch& patch) {
  std::vector<Columns> wanted;
  for (Value* heads : std::span(root.inputs()).first(3)) {
    if (heads->rank() != 4) return refuse("its inputs do not have rank 4");
    const Shape& shape = *heads->shape();
    if (!shape[1].is_constant() || !shape[3].is_constant() || !provably_positive(shape[1] * shape[3]))
      return refuse("its heads have no fixed size");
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

}  // namespace

Patterns attention_head_patterns() {
  return {{"AttentionHeads",
           {Op::Attention},
           split_heads_inside,
           "Attention(T(Reshape(q)), ...) = T(Reshape(Attention(q, ...))), with the numbers of heads as attributes",
           Gate::ChosenOpset}};
}

}  // namespace onnxslim
