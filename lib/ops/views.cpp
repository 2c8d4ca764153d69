#include "lib/ops/views.h"

#include <algorithm>

namespace onnxslim {
namespace {

std::optional<int64_t> flatten_axis(const Shape& from, const Shape& to, int opset) {
  if (opset < 9) return std::nullopt;  // It took floats only.
  for (size_t axis = 0; to.size() == 2 && axis <= from.size(); ++axis) {
    if (product(std::span(from).first(axis)) == to[0] && product(std::span(from).subspan(axis)) == to[1]) return axis;
  }
  return std::nullopt;
}

}  // namespace

Shape plainest_target(const Shape* from, const Shape& to) {
  Shape target = to;
  for (size_t axis = 0; from && axis < std::min(from->size(), to.size()); ++axis) {
    if (!to[axis].is_constant() && (*from)[axis] == to[axis]) target[axis] = 0;
  }
  const auto doubtful = std::ranges::count_if(to, [](Dim dim) { return !provably_positive(dim); });
  for (size_t axis = to.size(); axis-- > 0;) {
    if (!target[axis].is_constant() && doubtful == (provably_positive(to[axis]) ? 0 : 1)) {
      target[axis] = -1;
      break;
    }
  }
  return target;
}

std::optional<Ints> constant_target(const Shape* from, const Shape& to) {
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0 && (!from || axis >= from->size() || (*from)[axis] != 0)) return std::nullopt;
  }
  return constants_of(plainest_target(from, to));
}

std::optional<Ints> added_unit_axes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && shorter[matched] == longer[axis]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

bool target_suits(const Node& reshape, const Shape* from) {
  if (reshape.int_or("allowzero", 0) != 0) return true;
  const auto target = dims_in(reshape.input(1));
  const Shape* to = reshape.output()->shape();
  if (!target || !to) return false;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    const Dim entry = (*target)[axis];
    if (provably_different(entry, 0)) continue;
    if (!provably_nonnegative(entry) || !from || axis >= from->size()) return false;
    if (nonzero_or(entry, (*from)[axis]) != (*to)[axis]) return false;
  }
  return true;
}

bool has_view(const Shape& from, const Shape& to, int opset) {
  return added_unit_axes(from, to) || added_unit_axes(to, from) || constant_target(&from, to) ||
         flatten_axis(from, to, opset);
}

Value* add_view(Builder& builder, Value* x, const Shape& shape) {
  const Shape* from = x->shape();
  if (from) {
    if (const auto axes = added_unit_axes(*from, shape)) return builder.unsqueeze(x, *axes);
    if (const auto axes = added_unit_axes(shape, *from)) return builder.squeeze(x, *axes);
  }
  if (const auto target = constant_target(from, shape)) return builder.add(Op::Reshape, {x, builder.ints(*target)});
  const auto axis = from ? flatten_axis(*from, shape, builder.opset()) : std::nullopt;
  if (!axis) return nullptr;
  return builder.add(Op::Flatten, {x}, {{"axis", *axis}});
}

}  // namespace onnxslim
