#pragma once

#include "lib/eval/recipe.h"

// Whole-tensor operations. Each returns a recipe at once, and throws NotEvaluable if its arguments do not fit.
namespace onnxslim {

TensorPtr broadcast_to(const TensorPtr& tensor, const Ints& dims);
TensorPtr transposed(const TensorPtr& tensor, const Ints& perm);
TensorPtr sliced(const TensorPtr& tensor, int64_t axis, int64_t first, int64_t count, int64_t step = 1);
TensorPtr concatenated(const Tensors& parts, int64_t axis);
/// The axis gets one entry for each index, none of them negative.
TensorPtr gathered(const TensorPtr& tensor, int64_t axis, Ints indices);
/// All three have the same dims.
TensorPtr selected(const TensorPtr& condition, const TensorPtr& if_true, const TensorPtr& if_false);
/// Between numeric types. Floats round to nearest even, and integers wrap.
TensorPtr converted(const TensorPtr& tensor, DType to);

/// The type that arithmetic on `dtype` is done in: Float, Double or Int64.
DType working_type(DType dtype);

/// Calls `visitor.operator()<T>()` with the C++ type of a working type.
template <typename Visitor>
decltype(auto) visit_working(DType working, Visitor visitor) {
  if (working == DType::Float) return visitor.template operator()<float>();
  if (working == DType::Double) return visitor.template operator()<double>();
  return visitor.template operator()<int64_t>();
}

}  // namespace onnxslim
