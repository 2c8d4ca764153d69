#include "lib/ops/views.h"

#include <algorithm>

namespace onnxslim {
namespace {

std::optional<int64_t> flatten_axis(const Shape& from, const Shape& to) {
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
    if (to[axis] == 0 && !(from && axis < from->size() && (*from)[axis] == 0)) return std::nullopt;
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

Value* add_view(Builder& builder, Value* x, const Shape& shape) {
  const Shape* from = x->shape();
  if (from) {
    if (const auto axes = added_unit_axes(*from, shape)) return builder.unsqueeze(x, *axes);
    if (const auto axes = added_unit_axes(shape, *from)) return builder.squeeze(x, *axes);
  }
  if (const auto target = constant_target(from, shape)) return builder.add(Op::Reshape, {x, builder.ints(*target)});
  const auto axis = from && builder.opset() >= 9 ? flatten_axis(*from, shape) : std::nullopt;
  return axis ? builder.add(Op::Flatten, {x}, {{"axis", *axis}}) : nullptr;
}

}  // namespace onnxslim
