#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "lib/limits.h"
#include "lib/ops/parameters.h"
#include "shape_inference/context.h"

// Steps that rules of several families share.
namespace onnxslim {

/// The rule of an operator whose result has the type and shape of its first input.
inline void like_first_input(Context& context) { context.set_like(0, 0); }

/// The dims of an input that must have this rank. They are unknown if its rank is, or if it is absent.
inline Shape shape_of_rank(const Context& context, size_t index, int64_t rank) {
  context.require_rank(index, rank);
  return context.shape(index) ? *context.shape(index) : Shape(rank);
}

inline void require_rank_at_least(const Context& context, size_t index, int64_t least) {
  if (context.shape(index) && context.rank(index) < least) {
    context.contradiction("input " + std::to_string(index) + " needs at least " + std::to_string(least) + " axes");
  }
}

/// The shape of an input with another size on one axis.
inline std::optional<Shape> shape_with(const Context& context, size_t index, int64_t axis, Dim size) {
  std::optional<Shape> shape = context.input(index).shape;
  if (shape) (*shape)[context.axis(axis, context.rank(index))] = size;
  return shape;
}

/// The entries of a list of sizes, unknown where only its length is known.
inline std::optional<Shape> list_in(const Context& context, size_t index) {
  if (auto entries = dims_in(context.node.input(index))) return entries;
  const std::optional<int64_t> length = context.rank(index) == 1 ? context.dim(index, 0).constant() : std::nullopt;
  return length && std::cmp_less_equal(*length, kMaxRank) ? std::optional(Shape(*length)) : std::nullopt;
}

/// The element type that an attribute names.
inline DType dtype_or(const Node& node, std::string_view attribute, DType fallback) {
  const int64_t number = node.int_or(attribute, 0);
  return number == 0 ? fallback : dtype_from_number(number);
}

/// `size / divisor`, where the operator fails on a remainder.
inline Dim require_multiple(Context& context, Dim size, Dim divisor) {
  const Dim quotient = floor_div(size, divisor);
  context.require_equal(size, quotient * divisor);
  return quotient;
}

/// The shape of a matrix product as NumPy defines it, with its requirements. Either shape may be null.
std::optional<Shape> matmul_shape(Context& context, const Shape* left, const Shape* right);

}  // namespace onnxslim
