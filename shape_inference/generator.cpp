// Operators that turn shapes into numbers, and numbers into shapes.
#include <algorithm>
#include <cmath>

#include "lib/ops/parameters.h"
#include "shape_inference/contents.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

void shape_of(Context& context) {
  context.set(0, DType::Int64, Shape(1));
  const int64_t rank = context.rank(0);
  if (rank < 0) return;
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(context.node.int_or("start", 0));
  const int64_t end = std::max(start, clamped(context.node.int_or("end", rank)));
  context.output().shape = Shape{end - start};
  context.output().contents.emplace(context.shape(0)->begin() + start, context.shape(0)->begin() + end);
}

void size_of(Context& context) {
  context.set(0, DType::Int64, Shape());
  if (context.shape(0)) context.output().contents = {product(*context.shape(0))};
}

void constant_of_shape(Context& context) {
  const auto* value = context.node.find<TensorPtr>("value");
  context.set(0, value ? (*value)->dtype : DType::Float, list_in(context, 0));
  const std::optional<double> fill = value ? (*value)->uniform_value() : 0.0;
  const bool is_whole = fill && std::abs(*fill) <= 0x1p53 && *fill == std::floor(*fill);
  if (is_whole && (*fill != 0 || !std::signbit(*fill))) {
    context.output().low = context.output().high = static_cast<int64_t>(*fill);
  }
}

// Floats subtract in their own type and divide in double.
Dim length_of_float_range(const Node& node) {
  const auto start = scalar_in(node.input(0));
  const auto limit = scalar_in(node.input(1));
  const auto delta = scalar_in(node.input(2));
  const DType dtype = node.input(0)->dtype();
  if (!start || !limit || !delta || (dtype != DType::Float && dtype != DType::Double)) return {};
  const double span = dtype == DType::Float ? static_cast<float>(*limit) - static_cast<float>(*start) : *limit - *start;
  const double length = std::ceil(span / *delta);
  return std::abs(length) <= 0x1p53 ? Dim(std::max<int64_t>(static_cast<int64_t>(length), 0)) : Dim();
}

void range(Context& context) {
  for (size_t index = 0; index < 3; ++index) {
    if (context.shape(index)) context.require_equal(product(*context.shape(index)), 1);
  }
  const Dim start = context.scalar(0);
  const Dim limit = context.scalar(1);
  const Dim delta = context.scalar(2);
  const bool rises = provably_positive(delta);
  const bool is_whole = (rises || provably_lt(delta, 0)) && is_held_exactly(limit - start, context.dtype(0));
  const Dim length = is_whole ? max(ceil_div(limit - start, delta), 0) : length_of_float_range(context.node);
  context.set(0, context.dtype(0), Shape{length});
  if (!is_whole) return;
  Type& result = context.output();
  result.low = rises ? start : limit + 1;
  result.high = rises ? limit - 1 : start;
  fill_contents(result, [&](const Ints& position) { return start + (delta * position[0]); });
}

}  // namespace

Rules generator_rules() {
  return {{"ConstantOfShape", constant_of_shape}, {"Range", range}, {"Shape", shape_of}, {"Size", size_of}};
}

}  // namespace onnxslim
