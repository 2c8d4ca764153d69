#include <algorithm>

#include "shape_inference/contents.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

DType result_dtype(const Context& context) {
  switch (context.node.op) {
    case Op::Cast:
      return dtype_or(context.node, "to", DType::Undefined);
    case Op::Equal:
    case Op::Greater:
    case Op::GreaterOrEqual:
    case Op::IsInf:
    case Op::IsNaN:
    case Op::Less:
    case Op::LessOrEqual:
      return DType::Bool;
    case Op::CastLike:
      return context.dtype(1);
    case Op::Pow:
      return context.dtype(0);
    case Op::Where:
      return context.dtype(context.dtype(1) == DType::Undefined ? 2 : 1);
    default:
      return context.dtype(context.dtype(0) == DType::Undefined ? 1 : 0);
  }
}

void set_result(Context& context, std::optional<Shape> shape) {
  context.set(0, result_dtype(context), std::move(shape));
  if (!has_tracked_contents(context.output().dtype)) return;
  if (small_count(context.output().shape)) compute_contents(context);
  compute_bounds(context);
}

void unary(Context& context) { set_result(context, context.input(0).shape); }

void broadcasting(Context& context) {
  std::optional<Shape> shape = context.input(0).shape;
  for (size_t index = 1; shape && index < context.node.inputs().size(); ++index) {
    shape = context.shape(index) ? std::optional(context.broadcast(*shape, *context.shape(index))) : std::nullopt;
  }
  set_result(context, std::move(shape));
}

// By the spec the slope cannot enlarge the input. ONNX Runtime lets it, and libonnx's inference does not notice.
void prelu(Context& context) {
  broadcasting(context);
  const Shape* input = context.shape(0);
  std::optional<Shape>& shape = context.output().shape;
  const auto is_kept = [](Dim dim, Dim result) { return dim != 1 || result == 1; };
  if (shape && !std::ranges::equal(*input, *shape, is_kept)) shape.reset();
}

void identity(Context& context) { context.output() = context.input(0); }

}  // namespace

Rules elementwise_rules() {
  Rules rules{{"CastLike", unary}, {"Identity", identity}, {"PRelu", prelu}};
  for (size_t index = 0; index < kStandardOpCount; ++index) {
    const auto op = static_cast<Op>(index);
    if (!is_elementwise(op) || op == Op::Identity || op == Op::PRelu) continue;
    rules.push_back({info_of(op).name, info_of(op).kind == OpKind::Unary ? unary : broadcasting});
  }
  return rules;
}

}  // namespace onnxslim
