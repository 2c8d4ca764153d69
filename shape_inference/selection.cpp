#include <cmath>

#include "lib/ops/parameters.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

void top_k(Context& context) {
  const auto* stated = context.node.find<int64_t>("k");
  const Dim k = stated ? *stated : context.scalar(1);
  const int64_t axis = context.node.int_or("axis", -1);
  context.require_at_least(context.dim(0, axis) - k, 0);
  const auto shape = shape_with(context, 0, axis, k);
  context.set(0, context.dtype(0), shape);
  context.set(1, DType::Int64, shape);
  context.output(1).low = 0;
  context.output(1).high = context.dim(0, axis) - 1;
}

void one_hot(Context& context) {
  Dim depth = context.scalar(1);
  const auto number = scalar_in(context.node.input(1));
  if (number && std::abs(*number) < 1e15) depth = static_cast<int64_t>(*number);
  std::optional<Shape> shape = context.input(0).shape;
  if (shape) shape->insert(shape->begin() + context.axis(context.node.int_or("axis", -1), context.rank(0) + 1), depth);
  context.set(0, context.dtype(2), shape);
}

void non_zero(Context& context) {
  // For a scalar the spec gives no rows, and ONNX Runtime one.
  context.set(0, DType::Int64, Shape{context.rank(0) > 0 ? context.rank(0) : Dim(), Dim()});
  context.output().low = 0;
}

void compress(Context& context) {
  const auto* axis = context.node.find<int64_t>("axis");
  context.set(0, context.dtype(0), axis ? shape_with(context, 0, *axis, {}) : Shape(1));
}

void unique(Context& context) {
  compress(context);
  const auto* axis = context.node.find<int64_t>("axis");
  const Dim elements = context.shape(0) ? product(*context.shape(0)) : Dim();
  context.set(1, DType::Int64, Shape(1));
  context.set(2, DType::Int64, Shape{axis ? context.dim(0, *axis) : elements});
  context.set(3, DType::Int64, Shape(1));
}

void non_max_suppression(Context& context) {
  context.set(0, DType::Int64, Shape{Dim(), 3});
  context.output().low = 0;
}

/// The operators whose result has the shape of their input, and its type unless `dtype` says otherwise.
void like_input_with_dtype(Context& context) {
  context.set(0, dtype_or(context.node, "dtype", context.dtype(0)), context.input(0).shape);
}

Dim size_or_unknown(int64_t size) { return size < 0 ? Dim() : size; }

void random_of_shape(Context& context) {
  std::optional<Shape> shape;
  if (const auto* sizes = context.node.find<Ints>("shape")) {
    shape.emplace();
    for (const int64_t size : *sizes) shape->push_back(size_or_unknown(size));
  }
  context.set(0, dtype_or(context.node, "dtype", DType::Float), shape);
}

void multinomial(Context& context) {
  const Dim samples = size_or_unknown(context.node.int_or("sample_size", 1));
  context.set(0, dtype_or(context.node, "dtype", DType::Int32), Shape{shape_of_rank(context, 0, 2)[0], samples});
}

}  // namespace

Rules selection_rules() {
  return {
      {"Bernoulli", like_input_with_dtype},
      {"Compress", compress},
      {"CumProd", like_first_input},
      {"CumSum", like_first_input},
      {"EyeLike", like_input_with_dtype},
      {"Multinomial", multinomial},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", non_zero},
      {"OneHot", one_hot},
      {"RandomNormal", random_of_shape},
      {"RandomNormalLike", like_input_with_dtype},
      {"RandomUniform", random_of_shape},
      {"RandomUniformLike", like_input_with_dtype},
      {"ReverseSequence", like_first_input},
      {"Scatter", like_first_input},
      {"ScatterElements", like_first_input},
      {"ScatterND", like_first_input},
      {"TensorScatter", like_first_input},
      {"TopK", top_k},
      {"Trilu", like_first_input},
      {"Unique", unique},
      {"Trilu", like_first_input, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
