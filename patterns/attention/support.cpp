#include "patterns/attention/support.h"

#include <algorithm>
#include <numeric>

#include "patterns/pattern.h"

namespace onnxslim {

bool may_introduce(const Patch& patch, Op op) {
  const std::string_view name = info_of(op).name;
  return patch.options().opset_was_chosen && patch.has(op) && patch.session().is_enabled(name) &&
         !std::ranges::contains(patch.options().expand_ops, name);
}

Value* view_as(Patch& patch, Value* x, const Shape& shape) {
  if (!x || x->type.shape == shape) return x;
  Value* direct = x->producer && is_view(*x->producer) ? patch.reshape(x->producer->input(0), shape) : nullptr;
  return direct ? direct : patch.reshape(x, shape);
}

Value* swap_last_axes(Patch& patch, Value* x) {
  const Node* transpose = made_by(x, Op::Transpose);
  const auto earlier = transpose ? transpose_perm(*transpose) : std::nullopt;
  Ints perm(x->rank());
  std::ranges::iota(perm, 0);
  if (earlier) perm = *earlier;
  std::swap(perm[perm.size() - 2], perm.back());
  return patch.transpose(earlier ? transpose->input(0) : x, perm);
}

Value* size_of(Patch& patch, Value* x, int64_t axis) {
  if (const auto size = x->shape()->at(axis).constant()) return patch.ints({*size});
  return patch.add(Op::Shape, {x}, {{"start", axis}, {"end", axis + 1}});
}

Value* unrepeated_heads(Patch& patch, const Value* repeated) {
  const Node* merge = made_by(repeated, Op::Reshape);
  const Node* repeat = merge ? merge->input(0)->producer : nullptr;
  if (!repeat || (repeat->op != Op::Expand && repeat->op != Op::Tile) || repeated->rank() != 4) return nullptr;
  if (repeat->input(0)->rank() != 5 || repeat->output()->rank() != 5) return nullptr;
  const Shape& from = *repeat->input(0)->shape();
  const Dim repeats = repeat->output()->shape()->at(2);
  const bool fits = from[2] == 1 && from[1].is_constant() && repeats.is_constant() &&
                    provably_positive(from[1] * repeats) &&
                    *repeat->output()->shape() == Shape{from[0], from[1], repeats, from[3], from[4]} &&
                    *repeated->shape() == Shape{from[0], from[1] * repeats, from[3], from[4]};
  return fits ? view_as(patch, repeat->input(0), {from[0], from[1], from[3], from[4]}) : nullptr;
}

}  // namespace onnxslim
