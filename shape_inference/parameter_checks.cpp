#include "shape_inference/parameter_checks.h"

#include <algorithm>

#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

void check_axes(const Context& context, size_t input) {
  const auto written = list_parameter(context.node, "axes", input);
  const std::optional<Ints> axes = written ? constants_of(*written) : std::nullopt;
  if (!axes || context.rank(0) < 0) return;
  const int64_t added = context.node.op == Op::Unsqueeze ? std::ssize(*axes) : 0;
  for (const int64_t axis : *axes) context.axis(axis, context.rank(0) + added);
  if (added > 0 && !unsqueeze_axes(context.node)) context.contradiction("it names an axis twice");
}

void check_resize(const Context& context) {
  const Node& node = context.node;
  const Value* scales = node.input(context.opset() >= 11 ? 2 : 1);
  const int64_t axes = node.find<Ints>("axes") ? std::ssize(*node.find<Ints>("axes")) : context.rank(0);
  for (const Value* list : {scales, static_cast<const Value*>(node.input(3))}) {
    if (!list || !list->constant || list->constant->count() == 0) continue;
    if (axes >= 0 && list->constant->count() != axes) context.contradiction("it needs one size or scale for each axis");
    if (list == scales && is_float(list->dtype()) && std::ranges::min(list->constant->to_doubles()) <= 0)
      context.contradiction("a scale is not positive");
  }
}

}  // namespace

void check_parameters(const Context& context) {
  // In the main graph such a node changes nothing, as the model never runs.
  if (!context.node.graph || !context.node.graph->owner) return;
  const Op op = context.node.op;
  if (op == Op::Squeeze || op == Op::Unsqueeze || info_of(op).kind == OpKind::Reduction) check_axes(context, 1);
  if (op == Op::Slice || op == Op::Pad) check_axes(context, 3);
  if (op == Op::Slice && std::ranges::contains(ints_in(context.node.input(4)).value_or(Ints()), 0))
    context.contradiction("a step is 0");
  if (op == Op::Reshape) context.require_rank(1, 1);
  if (op == Op::TopK && context.shape(1) && provably_different(product(*context.shape(1)), 1))
    context.contradiction("k is not one number");
  if (op == Op::Resize) check_resize(context);
}

bool has_invalid_parameter(Model& model, Node& node) try {
  check_parameters(Context(model, node, nullptr));
  return false;
} catch (const ContradictionError&) {
  return true;
}

}  // namespace onnxslim
