#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

Dim count_attribute(const Context& context, std::string_view name) {
  const int64_t count = context.node.int_or(name, 0);
  return count > 0 ? count : Dim();
}

/// An input as [batch, heads, length, head size], whether it is so or has the heads merged into its last axis.
Shape by_head(const Context& context, size_t index, Dim heads) {
  if (context.rank(index) == 4) return *context.shape(index);
  if (context.rank(index) != 3) return Shape(4);
  const Shape& merged = *context.shape(index);
  return {merged[0], heads, merged[1], floor_div(merged[2], heads)};
}

/// Keys or values by head, after those of an optional past.
Shape after_past(const Context& context, Shape fresh, size_t past) {
  if (context.has_input(past)) fresh[2] = shape_of_rank(context, past, 4)[2] + fresh[2];
  return fresh;
}

void attention(Context& context) {
  const Shape query = by_head(context, 0, count_attribute(context, "q_num_heads"));
  const Shape keys = after_past(context, by_head(context, 1, count_attribute(context, "kv_num_heads")), 4);
  const Shape values = after_past(context, by_head(context, 2, count_attribute(context, "kv_num_heads")), 5);
  std::optional<Shape> result;
  if (context.rank(0) == 4) result = Shape{query[0], query[1], query[2], values[3]};
  if (context.rank(0) == 3) result = Shape{query[0], query[2], query[1] * values[3]};
  context.set(0, context.dtype(0), result);
  context.set(1, context.dtype(0), keys);
  context.set(2, context.dtype(2), values);
  context.set(3, context.dtype(0), Shape{query[0], query[1], query[2], keys[2]});
}

/// The width of the values in a weight that projects to queries, keys and values at once.
Dim projected_value_width(const Context& context) {
  const Ints widths = context.node.ints_or("qkv_hidden_sizes", {});
  return widths.size() == 3 ? widths[2] : floor_div(context.dim(1, 1), 3);
}

bool shares_past_buffer(const Context& context) { return context.node.int_or("past_present_share_buffer", 0) != 0; }

void set_projecting_attention(Context& context, DType dtype, size_t past) {
  const Shape x = shape_of_rank(context, 0, 3);
  context.set(0, dtype, Shape{x[0], x[1], projected_value_width(context)});
  Shape present = shape_of_rank(context, past, 5);
  if (!shares_past_buffer(context)) present[3] = present[3] + x[1];
  context.set(1, dtype, present);
}

void projecting_attention(Context& context) { set_projecting_attention(context, context.dtype(0), 4); }
void quantized_attention(Context& context) { set_projecting_attention(context, context.dtype(2), 8); }

void packed_attention(Context& context) {
  context.set(0, context.dtype(0), Shape{context.dim(0, 0), projected_value_width(context)});
}

void packed_multi_head_attention(Context& context) {
  Dim width;
  if (context.rank(0) == 2) width = context.dim(2, 1);
  if (context.rank(0) == 4) width = context.dim(0, 1) * context.dim(0, 3);  // [tokens, heads, 3, head size]
  context.set(0, context.dtype(0), Shape{context.dim(0, 0), width});
}

Dim multi_head_width(const Context& context) {
  if (context.rank(0) == 5) return context.dim(0, 2) * context.dim(0, 4);  // [batch, length, heads, 3, head size]
  if (context.rank(1) == 5) return context.dim(1, 2) * context.dim(1, 4);
  if (context.rank(2) == 4) return context.dim(2, 1) * context.dim(2, 3);
  if (context.rank(2) == 3) return context.dim(2, 2);
  const bool packed = context.rank(0) == 3 && !context.has_input(1) && !context.has_input(2);
  return packed && context.node.type != "MultiHeadAttention" ? floor_div(context.dim(0, 2), 3) : Dim();
}

void multi_head_attention(Context& context) {
  context.set(0, context.dtype(0), Shape{context.dim(0, 0), context.dim(0, 1), multi_head_width(context)});
  // With a past length as input 8, past and present are one buffer.
  const bool appends = context.rank(1) == 3 && !context.has_input(8);
  for (const size_t index : {1, 2}) {
    const Shape fresh = by_head(context, index, count_attribute(context, "num_heads"));
    context.set(index, context.dtype(0), appends ? after_past(context, fresh, index + 5) : Shape(4));
  }
  context.set(3, context.dtype(0), Shape(4));
}

void decoder_masked_attention(Context& context) {
  context.set(0, context.dtype(0), Shape{context.dim(0, 0), context.dim(0, 1), multi_head_width(context)});
  for (const size_t index : {1, 2}) {
    context.set(index, context.dtype(0), shares_past_buffer(context) ? shape_of_rank(context, index + 4, 4) : Shape(4));
  }
}

void group_query_attention(Context& context) {
  Shape result = shape_of_rank(context, 0, 3);
  const Dim heads = count_attribute(context, "num_heads");
  const Dim shared_heads = count_attribute(context, "kv_num_heads");
  if (!context.has_input(1)) result[2] = floor_div(result[2], heads + shared_heads * 2) * heads;
  context.set(0, context.dtype(0), result);
  for (const size_t index : {1, 2}) {
    // Its length depends on whether the caller lets it share the past's buffer.
    const size_t past = index + 2;
    context.set(index, context.dtype(context.has_input(past) ? past : 0),
                Shape{result[0], shared_heads, Dim(), context.dim(past, 3)});
  }
}

void relative_position_bias(Context& context) {
  context.set(0, context.dtype(0), Shape{1, context.dim(0, 1), context.scalar(1), context.scalar(2)});
}

void gated_relative_position_bias(Context& context) {
  const size_t tokens = context.has_input(6) ? 6 : 0;  // Without padding, the token offsets have the batch's shape.
  const Dim length = context.dim(tokens, 1);
  context.set(0, context.dtype(0),
              Shape{context.dim(tokens, 0), count_attribute(context, "num_heads"), length, length});
}

void remove_padding(Context& context) {
  const Shape x = shape_of_rank(context, 0, 3);
  context.set(0, context.dtype(0), Shape{Dim(), x[2]});
  context.set(1, DType::Int32, Shape{x[0], x[1]});
  context.set(2, DType::Int32, Shape{x[0] + 1});
  context.set(3, DType::Int32, Shape{1});
}

void restore_padding(Context& context) {
  context.set(0, context.dtype(0), Shape{context.dim(1, 0), context.dim(1, 1), context.dim(0, 1)});
}

}  // namespace

Rules attention_rules() {
  return {
      {"Attention", attention, {}, 23},
      {"RotaryEmbedding", like_first_input, {}, 23},
      {"Attention", projecting_attention, kMicrosoftDomain},
      {"DecoderMaskedMultiHeadAttention", decoder_masked_attention, kMicrosoftDomain},
      {"GatedRelativePositionBias", gated_relative_position_bias, kMicrosoftDomain},
      {"GroupQueryAttention", group_query_attention, kMicrosoftDomain},
      {"LongformerAttention", like_first_input, kMicrosoftDomain},
      {"MultiHeadAttention", multi_head_attention, kMicrosoftDomain},
      {"PackedAttention", packed_attention, kMicrosoftDomain},
      {"PackedMultiHeadAttention", packed_multi_head_attention, kMicrosoftDomain},
      {"QAttention", quantized_attention, kMicrosoftDomain},
      {"RelativePositionBias", relative_position_bias, kMicrosoftDomain},
      {"RemovePadding", remove_padding, kMicrosoftDomain},
      {"RestorePadding", restore_padding, kMicrosoftDomain},
      {"RotaryEmbedding", like_first_input, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
