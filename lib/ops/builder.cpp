#include "lib/ops/builder.h"

#include <algorithm>

namespace onnxslim {

Value* Builder::add(Op op, Values inputs, Attributes attributes) {
  return add_node(op, std::move(inputs), std::move(attributes), 1).front();
}

Values Builder::add_with_list(Op op, Value* x, std::string_view name, const Ints& list, int input_since,
                              Attributes attributes, size_t output_count) {
  if (opset_ >= input_since) return add_node(op, {x, ints(list)}, std::move(attributes), output_count);
  set_attribute(attributes, name, list);
  return add_node(op, {x}, std::move(attributes), output_count);
}

Value* Builder::ints(const Ints& values) {
  return constant(tensor_from_ints(DType::Int64, {std::ssize(values)}, values));
}

Value* Builder::scalar(DType dtype, double value) { return constant(tensor_from_doubles(dtype, {}, {&value, 1})); }

Value* Builder::cast(Value* x, DType to) {
  return x->dtype() == to ? x : add(Op::Cast, {x}, {{"to", static_cast<int64_t>(to)}});
}

Value* Builder::transpose(Value* x, const Ints& perm) {
  return std::ranges::is_sorted(perm) ? x : add(Op::Transpose, {x}, {{"perm", perm}});
}

Value* Builder::squeeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : add_with_list(Op::Squeeze, x, "axes", axes, 13, {}).front();
}

Value* Builder::unsqueeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : add_with_list(Op::Unsqueeze, x, "axes", axes, 13, {}).front();
}

Value* Builder::slice(Value* x, std::span<const SliceAxis> axes) {
  if (axes.empty()) return x;
  Ints starts;
  Ints ends;
  Ints numbers;
  Ints steps;
  for (const SliceAxis& axis : axes) {
    starts.push_back(axis.start.offset());
    ends.push_back(axis.end.offset());
    numbers.push_back(axis.axis);
    steps.push_back(axis.step);
  }
  if (opset_ < 10) return add(Op::Slice, {x}, {{"starts", starts}, {"ends", ends}, {"axes", numbers}});
  return add(Op::Slice, {x, ints(starts), ints(ends), ints(numbers), ints(steps)});
}

Value* Builder::concat(Values parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : add(Op::Concat, std::move(parts), {{"axis", axis}});
}

Value* Builder::gather(Value* x, Value* indices, int64_t axis) {
  return add(Op::Gather, {x, indices}, {{"axis", axis}});
}

Values Builder::split(Value* x, int64_t axis, const Ints& sizes) {
  return add_with_list(Op::Split, x, "split", sizes, 13, {{"axis", axis}}, sizes.size());
}

Value* Builder::reduce(Op op, Value* x, const Reduction& reduction) {
  const int input_since = op == Op::ReduceSum ? 13 : 18;
  return add_with_list(op, x, "axes", reduction.axes, input_since, {{"keepdims", int64_t{reduction.keepdims}}}).front();
}

Value* Builder::clip(Value* x, const ClipBounds& bounds) {
  if (opset_ < 11) {
    Attributes attributes;
    if (bounds.low) set_attribute(attributes, "min", static_cast<float>(*bounds.low));
    if (bounds.high) set_attribute(attributes, "max", static_cast<float>(*bounds.high));
    return add(Op::Clip, {x}, attributes);
  }
  Values inputs{x, bounds.low ? scalar(x->dtype(), *bounds.low) : nullptr};
  if (bounds.high) inputs.push_back(scalar(x->dtype(), *bounds.high));
  return add(Op::Clip, inputs);
}

Value* Builder::pad(Value* x, const Ints& amounts) {
  return add_with_list(Op::Pad, x, "pads", amounts, 11, {}).front();
}

}  // namespace onnxslim
