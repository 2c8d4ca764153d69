#include <algorithm>

#include "lib/ops/parameters.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/window.h"

namespace onnxslim {
namespace {

Shape spatial_part(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

Shape channels_first(Shape shape) {
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

void move_channels_last(std::optional<Shape>& shape) {
  if (shape) std::rotate(shape->begin() + 1, shape->begin() + 2, shape->end());
}

/// The rank that the input and the weight of a convolution share, or -1.
int64_t convolution_rank(const Context& context, size_t weight) {
  require_rank_at_least(context, 0, 3);
  require_rank_at_least(context, weight, 3);
  return std::max(context.rank(0), context.rank(weight));
}

std::optional<std::vector<WindowAxis>> convolution_window(const Node& node, const Shape& weight) {
  Shape kernel = spatial_part(weight);
  const auto* stated = node.find<Ints>("kernel_shape");
  if (stated && stated->size() == kernel.size()) kernel = to_shape(*stated);
  return window_of(node, kernel);
}

Dim convolved_size(Context& context, Dim size, const WindowAxis& axis) {
  if (axis.padding == Padding::Same) {
    context.require_at_least(size, 1);
    return ceil_div(size, axis.stride);
  }
  context.require_at_least(axis.travel(size), 0);
  return floor_div(axis.travel(size), axis.stride) + 1;
}

std::optional<Shape> convolved(Context& context, const Shape& input, const Shape& weight) {
  context.require_equal(input[1], weight[1] * context.node.int_or("group", 1));
  Shape result(input.size());
  result[0] = input[0];
  result[1] = weight[0];
  if (const auto window = convolution_window(context.node, weight)) {
    for (size_t axis = 2; axis < input.size(); ++axis) {
      result[axis] = convolved_size(context, input[axis], (*window)[axis - 2]);
    }
  }
  return result;
}

std::optional<Shape> convolution_shape(Context& context, size_t weight) {
  const int64_t rank = convolution_rank(context, weight);
  if (rank < 0) return std::nullopt;
  return convolved(context, shape_of_rank(context, 0, rank), shape_of_rank(context, weight, rank));
}

void conv(Context& context) { context.set(0, context.dtype(0), convolution_shape(context, 1)); }
void conv_integer(Context& context) { context.set(0, DType::Int32, convolution_shape(context, 1)); }

/// `weight_too` says whether the weight also has its channels last.
std::optional<Shape> channels_last_convolution(Context& context, size_t weight, bool weight_too) {
  const int64_t rank = convolution_rank(context, weight);
  if (rank < 0) return std::nullopt;
  const Shape filter = shape_of_rank(context, weight, rank);
  auto result =
      convolved(context, channels_first(shape_of_rank(context, 0, rank)), weight_too ? channels_first(filter) : filter);
  move_channels_last(result);
  return result;
}

void nhwc_conv(Context& context) { context.set(0, context.dtype(0), channels_last_convolution(context, 1, true)); }

void qlinear_conv(Context& context) {
  const bool channels_last = context.node.int_or("channels_last", 0) != 0;
  context.set(0, context.dtype(7),
              channels_last ? channels_last_convolution(context, 3, false) : convolution_shape(context, 3));
}

Dim transposed_size(Dim size, const WindowAxis& axis, int64_t output_padding) {
  const Dim unpadded = (size - 1) * axis.stride + output_padding + axis.extent();
  if (axis.padding != Padding::Same) return unpadded - axis.before - axis.after;
  // The spec promises `size * stride`. ONNX Runtime never pads by less than nothing, and libonnx adds `output_padding`.
  return output_padding == 0 ? either(size * axis.stride, min(size * axis.stride, unpadded)) : Dim();
}

void conv_transpose(Context& context) {
  const int64_t rank = convolution_rank(context, 1);
  if (rank < 0) return context.set(0, context.dtype(0), std::nullopt);
  const Shape input = shape_of_rank(context, 0, rank);
  const Shape weight = shape_of_rank(context, 1, rank);
  context.require_equal(input[1], weight[0]);
  Shape result(rank);
  result[0] = input[0];
  result[1] = weight[1] * context.node.int_or("group", 1);

  const auto window = convolution_window(context.node, weight);
  const Ints output_padding = context.node.ints_or("output_padding", Ints(rank - 2, 0));
  if (const auto* stated = context.node.find<Ints>("output_shape")) {
    if (std::ssize(*stated) == rank - 2) std::ranges::copy(*stated, result.begin() + 2);
  } else if (window && std::ssize(output_padding) == rank - 2) {
    for (int64_t axis = 2; axis < rank; ++axis) {
      result[axis] = transposed_size(input[axis], (*window)[axis - 2], output_padding[axis - 2]);
    }
  }
  context.set(0, context.dtype(0), result);
}

Dim pooled_size(Dim size, const WindowAxis& axis, bool round_up) {
  if (axis.padding == Padding::Same) return axis.dilation == 1 ? ceil_div(size, axis.stride) : Dim();
  const Dim travel = axis.travel(size);
  if (round_up) {
    const bool disputed = axis.padding == Padding::Valid && axis.stride > 1;
    if (disputed || !provably_lt(axis.after, axis.extent())) return {};
    // No window starts in the end padding.
    return ceil_div(min(travel + axis.stride, size + axis.before), axis.stride);
  }
  const Dim steps = floor_div(travel, axis.stride);
  if (axis.stride == 1 || provably_nonnegative(travel)) return steps + 1;
  // For a window larger than the padded input the spec rounds down, and ONNX Runtime toward zero.
  const Dim toward_zero = floor_div(max(travel, 0), axis.stride) - floor_div(max(-travel, 0), axis.stride);
  return either(max(steps + 1, 0), max(toward_zero + 1, 0));
}

Dim libonnx_rounded_up(Dim size, const WindowAxis& axis) {
  const Dim steps = ceil_div(axis.travel(size), axis.stride);
  return axis.padding == Padding::Same ? max(steps + 1, ceil_div(size, axis.stride)) : steps + 1;
}

std::optional<Shape> pool_shape(Context& context) {
  const Shape kernel = to_shape(context.node.ints_or("kernel_shape", {}));
  if (kernel.empty()) return std::nullopt;
  const bool channels_last = context.node.int_or("channels_last", 0) != 0 || context.node.type == "NhwcMaxPool";
  const Shape input = shape_of_rank(context, 0, std::ssize(kernel) + 2);
  std::optional<Shape> result = channels_last ? channels_first(input) : input;
  const auto window = window_of(context.node, kernel);
  const bool round_up = context.node.int_or("ceil_mode", 0) != 0;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    Dim& size = (*result)[axis + 2];
    const Dim pooled = window ? pooled_size(size, (*window)[axis], round_up) : Dim();
    // A runtime checks later nodes against libonnx's number, so it would reject those that rely on the true one.
    const bool is_disputed = size.is_constant() && libonnx_may_miscount_windows(context.node, context.opset()) &&
                             pooled != libonnx_rounded_up(size, (*window)[axis]);
    size = is_disputed ? Dim() : pooled;
  }
  if (channels_last) move_channels_last(result);
  return result;
}

void pool(Context& context) {
  const auto shape = pool_shape(context);
  context.set(0, context.dtype(0), shape);
  context.set(1, DType::Int64, shape);
}

void global_pool(Context& context) {
  require_rank_at_least(context, 0, 2);
  std::optional<Shape> shape = context.input(0).shape;
  const int shift = context.node.int_or("channels_last", 0) != 0 ? 1 : 0;
  if (shape) std::fill(shape->begin() + 2 - shift, shape->end() - shift, 1);
  context.set(0, context.dtype(0), shape);
}

void max_unpool(Context& context) {
  const Shape kernel = to_shape(context.node.ints_or("kernel_shape", {}));
  const auto window = window_of(context.node, kernel);
  if (context.has_input(2)) return context.set(0, context.dtype(0), dims_in(context.node.input(2)));
  if (!window || kernel.empty()) return context.set(0, context.dtype(0), std::nullopt);
  Shape shape = shape_of_rank(context, 0, std::ssize(kernel) + 2);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[axis + 2] = transposed_size(shape[axis + 2], (*window)[axis], 0);
  }
  context.set(0, context.dtype(0), shape);
}

}  // namespace

Rules convolution_rules() {
  return {
      {"Conv", conv},
      {"ConvInteger", conv_integer},
      {"ConvTranspose", conv_transpose},
      {"DeformConv", conv},
      {"QLinearConv", qlinear_conv},
      {"AveragePool", pool},
      {"LpPool", pool},
      {"MaxPool", pool},
      {"GlobalAveragePool", global_pool},
      {"GlobalLpPool", global_pool},
      {"GlobalMaxPool", global_pool},
      {"MaxUnpool", max_unpool},
      {"FusedConv", conv, kMicrosoftDomain},
      {"NhwcConv", nhwc_conv, kMicrosoftDomain},
      {"NhwcMaxPool", pool, kMicrosoftDomain},
      {"QLinearAveragePool", pool, kMicrosoftDomain},
      {"QLinearConv", qlinear_conv, kMicrosoftDomain},
      {"QLinearGlobalAveragePool", global_pool, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
