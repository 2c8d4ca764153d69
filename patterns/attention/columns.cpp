#include "patterns/attention/columns.h"

#include "lib/ops/views.h"
#include "patterns/cleanup/pieces.h"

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
  if (is_view(node)) {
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

std::optional<Columns> columns_at(Value* source, const Strided& place, const Shape& heads) {
  const Dim width = exact_div(product(*source->shape()), heads[0] * heads[2]);
  const Dim count = heads[1] * heads[3];
  if (!width.is_constant() || !place.offset.is_constant() || !provably_le(place.offset + count, width)) {
    return std::nullopt;
  }
  const auto steps_by = [&](size_t axis, Dim stride) { return heads[axis] == 1 || place.strides[axis] == stride; };
  const bool batch_first = steps_by(0, heads[2] * width) && steps_by(2, width);
  if (!steps_by(3, 1) || !steps_by(1, heads[3]) ||
      !(batch_first || (steps_by(0, width) && steps_by(2, heads[0] * width))))
    return std::nullopt;
  return Columns{source, {heads[0], heads[2], width}, !batch_first, place.offset.offset(), count.offset()};
}

}  // namespace

std::optional<Columns> columns_of(Value* heads) {
  if (heads->rank() != 4) return std::nullopt;
  const Shape& shape = *heads->shape();
  if (!shape[1].is_constant() || !shape[3].is_constant() || !provably_positive(shape[1] * shape[3]))
    return std::nullopt;
  Values path{heads};
  for (const Node* node = heads->producer; node && path.size() < kLongestPath; node = path.back()->producer) {
    const bool moves_data = node->op == Op::Transpose || node->op == Op::Split || node->op == Op::Slice ||
                            node->op == Op::Gather || is_view(*node);
    if (!moves_data || node->contradictory || !node->input(0)->shape()) break;
    path.push_back(node->input(0));
  }
  for (size_t start = path.size(); start-- > 0;) {
    Strided place{contiguous_strides(*path[start]->shape())};
    size_t next = start;
    while (next > 0 && follow(place, *path[next - 1])) --next;
    if (next > 0) continue;
    const auto columns = columns_at(path[start], place, shape);
    if (columns && constant_target(path[start]->shape(), columns->stored_shape())) return columns;
  }
  return std::nullopt;
}

}  // namespace onnxslim
