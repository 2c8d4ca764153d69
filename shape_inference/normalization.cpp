#include <algorithm>

#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

void require_one_for_each_channel(Context& context, size_t index) {
  if (context.rank(0) >= 2 && context.rank(index) == 1) context.require_equal(context.dim(0, 1), context.dim(index, 0));
}

void batch_normalization(Context& context) {
  if (context.node.int_or("spatial", 1) != 0) require_one_for_each_channel(context, 1);
  context.set_like(0, 0);
  for (size_t index = 1; index < context.node.outputs.size(); ++index) context.set_like(index, 3);
}

void instance_normalization(Context& context) {
  require_one_for_each_channel(context, 1);
  context.set_like(0, 0);
}

/// The shape of a statistic of the axes from `axis` on.
std::optional<Shape> statistic_shape(const Context& context) {
  std::optional<Shape> shape = context.input(0).shape;
  if (shape)
    std::fill(shape->begin() + context.axis(context.node.int_or("axis", -1), context.rank(0)), shape->end(), 1);
  return shape;
}

void set_statistics(Context& context) {
  for (size_t index = 1; index < context.node.outputs.size(); ++index) {
    context.set(index, dtype_or(context.node, "stash_type", DType::Float), statistic_shape(context));
  }
}

void layer_normalization(Context& context) {
  // ONNX Runtime's own operator of this name, from before opset 17, gives the scale's type.
  context.set(0, context.dtype(context.opset() >= 17 ? 0 : 1), context.input(0).shape);
  set_statistics(context);
}

void rms_normalization(Context& context) {
  context.set(0, context.dtype(1), context.input(0).shape);
  // ONNX Runtime's schema and kernel give the statistic different shapes unless the axis is the last.
  if (context.node.int_or("axis", -1) == -1) set_statistics(context);
}

void skip_layer_normalization(Context& context) {
  context.set_like(0, 0);
  context.set(1, DType::Float, std::nullopt);
  context.set(2, DType::Float, std::nullopt);
  context.set_like(3, 0);
}

void skip_group_norm(Context& context) {
  context.set_like(0, 0);
  context.set_like(1, 0);
}

void embed_layer_normalization(Context& context) {
  const Shape ids = shape_of_rank(context, 0, 2);
  const Shape embedded{ids[0], ids[1], context.dim(2, 1)};
  context.set(0, context.dtype(2), embedded);
  context.set(1, DType::Int32, Shape{ids[0]});
  context.set(2, context.dtype(2), embedded);
}

void dropout(Context& context) {
  context.set_like(0, 0);
  context.set(1, context.opset() >= 10 ? DType::Bool : context.dtype(0), context.input(0).shape);
}

void loss(Context& context) {
  const DType dtype = dtype_or(context.node, "output_type", context.dtype(0));
  const bool reduces = context.node.string_or("reduction", "mean") != "none";
  context.set(0, dtype, reduces ? Shape() : context.input(1).shape);
  context.set(1, dtype, context.input(0).shape);
}

void bias_split_gelu(Context& context) {
  context.set(0, context.dtype(0), shape_with(context, 0, -1, floor_div(context.dim(0, -1), 2)));
}

}  // namespace

Rules normalization_rules() {
  return {
      {"BatchNormalization", batch_normalization},
      {"Dropout", dropout},
      {"GroupNormalization", like_first_input},
      {"Hardmax", like_first_input},
      {"InstanceNormalization", instance_normalization},
      {"LRN", like_first_input},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", like_first_input},
      {"LpNormalization", like_first_input},
      {"MeanVarianceNormalization", like_first_input},
      {"MemcpyFromHost", like_first_input},
      {"MemcpyToHost", like_first_input},
      {"NegativeLogLikelihoodLoss", loss},
      {"RMSNormalization", rms_normalization},
      {"Softmax", like_first_input},
      {"SoftmaxCrossEntropyLoss", loss},
      {"AllReduce", like_first_input, kMicrosoftDomain},
      {"BiasAdd", like_first_input, kMicrosoftDomain},
      {"BiasGelu", like_first_input, kMicrosoftDomain},
      {"BiasSoftmax", like_first_input, kMicrosoftDomain},
      {"BiasSplitGelu", bias_split_gelu, kMicrosoftDomain},
      {"EmbedLayerNormalization", embed_layer_normalization, kMicrosoftDomain},
      {"FastGelu", like_first_input, kMicrosoftDomain},
      {"Gelu", like_first_input, kMicrosoftDomain},
      {"GroupNorm", like_first_input, kMicrosoftDomain},
      {"MoE", like_first_input, kMicrosoftDomain},
      {"NegativeLogLikelihoodLossInternal", loss, kMicrosoftDomain},
      {"QMoE", like_first_input, kMicrosoftDomain},
      {"QuickGelu", like_first_input, kMicrosoftDomain},
      {"SimplifiedLayerNormalization", rms_normalization, kMicrosoftDomain},
      {"SkipGroupNorm", skip_group_norm, kMicrosoftDomain},
      {"SkipLayerNormalization", skip_layer_normalization, kMicrosoftDomain},
      {"SkipSimplifiedLayerNormalization", skip_layer_normalization, kMicrosoftDomain},
      {"SoftmaxCrossEntropyLossInternal", loss, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
