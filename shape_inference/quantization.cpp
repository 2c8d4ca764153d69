#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

void quantize(Context& context) {
  const DType dtype = context.has_input(2) ? context.dtype(2) : dtype_or(context.node, "output_dtype", DType::UInt8);
  context.set(0, dtype, context.input(0).shape);
}

void dequantize(Context& context) {
  context.set(0, dtype_or(context.node, "output_dtype", context.dtype(1)), context.input(0).shape);
}

void dynamic_quantize(Context& context) {
  context.set(0, DType::UInt8, context.input(0).shape);
  context.set(1, DType::Float, Shape());
  context.set(2, DType::UInt8, Shape());
}

std::optional<Shape> broadcast_inputs(Context& context, std::initializer_list<size_t> inputs) {
  Shape shape;
  for (const size_t index : inputs) {
    if (!context.shape(index)) return std::nullopt;
    shape = context.broadcast(shape, *context.shape(index));
  }
  return shape;
}

void qlinear_binary(Context& context) { context.set(0, context.dtype(0), broadcast_inputs(context, {0, 3})); }
void qlinear_where(Context& context) { context.set(0, context.dtype(1), broadcast_inputs(context, {0, 1, 4})); }

/// After the result's scale and zero point come a tensor, a scale and a zero point for each part.
void qlinear_concat(Context& context) {
  const int64_t axis = context.node.int_or("axis", 0);
  Dim total = 0;
  for (size_t index = 2; index < context.node.inputs().size(); index += 3) total = total + context.dim(index, axis);
  context.set(0, context.dtype(2), shape_with(context, 2, axis, total));
}

void qlinear_reduce_mean(Context& context) {
  std::optional<Shape> shape = context.input(0).shape;
  const Ints axes = context.node.ints_or("axes", {});
  if (shape) {
    std::vector<bool> reduced(shape->size(), axes.empty());
    for (const int64_t axis : axes) reduced[context.axis(axis, context.rank(0))] = true;
    shape->clear();
    for (int64_t axis = 0; axis < context.rank(0); ++axis) {
      if (!reduced[axis]) shape->push_back(context.dim(0, axis));
      if (reduced[axis] && context.node.int_or("keepdims", 1) != 0) shape->emplace_back(1);
    }
  }
  context.set(0, context.dtype(0), shape);
}

void gather_block_quantized(Context& context) {
  std::optional<Shape> shape = context.input(0).shape;
  const int64_t bits = context.node.int_or("bits", 4);
  if (!shape || !context.shape(1) || bits < 1 || context.dtype(0) == DType::Undefined) {
    return context.set(0, context.dtype(2), std::nullopt);
  }
  const auto gathered = shape->begin() + context.axis(context.node.int_or("gather_axis", 0), context.rank(0));
  // A uint8 packs several elements along the last axis.
  if (context.dtype(0) == DType::UInt8) shape->back() = shape->back() * (8 / bits);
  shape->insert_range(shape->erase(gathered), *context.shape(1));
  context.set(0, context.dtype(2), shape);
}

}  // namespace

Rules quantization_rules() {
  return {
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"QuantizeLinear", quantize},
      {"DequantizeLinear", dequantize, kMicrosoftDomain},
      {"GatherBlockQuantized", gather_block_quantized, kMicrosoftDomain},
      {"QLinearAdd", qlinear_binary, kMicrosoftDomain},
      {"QLinearConcat", qlinear_concat, kMicrosoftDomain},
      {"QLinearLeakyRelu", like_first_input, kMicrosoftDomain},
      {"QLinearMul", qlinear_binary, kMicrosoftDomain},
      {"QLinearReduceMean", qlinear_reduce_mean, kMicrosoftDomain},
      {"QLinearSigmoid", like_first_input, kMicrosoftDomain},
      {"QLinearSoftmax", like_first_input, kMicrosoftDomain},
      {"QLinearWhere", qlinear_where, kMicrosoftDomain},
      {"QuantizeLinear", quantize, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
