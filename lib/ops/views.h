#pragma once

#include <optional>

#include "lib/ir/tensor.h"
#include "lib/ops/builder.h"

// How to give a tensor another shape with as many elements, rightly for empty tensors too.
namespace onnxslim {

/// The Reshape target with as many numbers as can be: 0 where it copies a dim, and -1 for one more dim where the
/// others cannot be 0. `from` is null if the input's rank is unknown.
Shape plainest_target(const Shape* from, const Shape& to);

/// A target of numbers alone, for a Reshape without `allowzero`.
std::optional<Ints> constant_target(const Shape* from, const Shape& to);

/// The axes of size 1 that `longer` has in addition to the dims of `shorter`.
std::optional<Ints> added_unit_axes(const Shape& shorter, const Shape& longer);

/// Whether the Reshape's own target would give the same result from an input of shape `from`, null if unknown.
bool target_suits(const Node& reshape, const Shape* from);

/// Whether add_view has an answer.
bool has_view(const Shape& from, const Shape& to, int opset);

/// `x` itself, or one Squeeze, Unsqueeze, Reshape or Flatten with constant parameters. Null if there is none.
Value* add_view(Builder& builder, Value* x, const Shape& shape);

}  // namespace onnxslim
