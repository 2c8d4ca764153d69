#include "patterns/fusion/reductions.h"

#include <algorithm>

#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

// What `op` was applied to, or null.
Value* operand_of(Value* value, Op op) {
  if (op == Op::Identity) return value;
  const Node* pow = op == Op::Mul ? made_by(value, Op::Pow) : nullptr;
  if (pow && scalar_operand(*pow, 1) == 2) return pow->input(0);
  const Node* node = made_by(value, op);
  return node && node->input(0) == node->inputs().back() ? node->input(0) : nullptr;
}

bool is_requested(const Patch& patch, Op op) {
  return std::ranges::contains(patch.options().fuse_ops, info_of(op).name);
}

Verdict fuse_reduction(Node& root, Patch& patch, const ReductionDefinition& definition) {
  const Node* sum = made_by(operand_of(root.output(), definition.outer), Op::ReduceSum);
  Value* x = sum ? operand_of(sum->input(0), definition.inner) : nullptr;
  if (!x) return refuse("it does not end that reduction");
  // The longer definition goes first.
  const Node* next = root.output()->only_reader();
  if (definition.op == Op::ReduceSumSquare && next && next->op == Op::Sqrt && is_requested(patch, Op::ReduceL2))
    return refuse("it is part of a ReduceL2");
  const auto reduction = reduction_of(*sum);
  if (!reduction || reduction->axes.empty()) return refuse("its axes are not known, or there are none");
  if (!is_float_or_half(x) && x->dtype() != DType::Double)
    return refuse("the operator is fused for floating point only");
  return patch.replace_root(patch.reduce(definition.op, x, *reduction));
}

template <size_t index>
Pattern reduction_pattern(std::string_view identity) {
  static constexpr ReductionDefinition kDefinition = kReductionDefinitions[index];
  const auto match = [](Node& root, Patch& patch) { return fuse_reduction(root, patch, kDefinition); };
  const Op root = kDefinition.outer == Op::Identity ? Op::ReduceSum : kDefinition.outer;
  return {info_of(kDefinition.op).name, {root}, match, identity, Gate::OnRequest, kDefinition.op};
}

Verdict fuse_hardmax(Node& root, Patch& patch) {
  const Node* best = made_by(root.input(0), Op::ArgMax);
  const auto reduction = best ? reduction_of(*best) : std::nullopt;
  if (!reduction || reduction->keepdims || best->int_or("select_last_index", 0) != 0)
    return refuse("it does not read the first maximum's index");
  Value* x = best->input(0);
  const int64_t axis = reduction->axes.front();
  const TensorPtr& levels = root.input(2)->constant;
  if (!levels || !is_numeric(levels->dtype) || levels->to_doubles() != std::vector<double>{0, 1} ||
      normalized_axis(root.int_or("axis", -1), x->rank()) != axis || root.output()->type.shape != x->type.shape) {
    return refuse("it does not put a 1 among 0s on the same axis");
  }
  if (!is_float_or_half(x)) return refuse("ONNX Runtime has no kernel for this element type");
  if (patch.opset() < 13 && product(std::span(*x->shape()).subspan(axis + 1)) != 1)
    return refuse("before opset 13 the operator takes in all later axes");
  return patch.replace_root(patch.cast(patch.add(Op::Hardmax, {x}, {{"axis", axis}}), levels->dtype));
}

}  // namespace

Patterns reduction_fusion_patterns() {
  return {
      reduction_pattern<0>("ReduceSum(x * x) = ReduceSumSquare(x)"),
      reduction_pattern<1>("ReduceSum(Abs(x)) = ReduceL1(x)"),
      reduction_pattern<2>("Sqrt(ReduceSum(x * x)) = ReduceL2(x)"),
      reduction_pattern<4>("Log(ReduceSum(Exp(x))) = ReduceLogSumExp(x)"),
      reduction_pattern<3>("Log(ReduceSum(x)) = ReduceLogSum(x)"),
      {"Hardmax",
       {Op::OneHot},
       fuse_hardmax,
       "OneHot(ArgMax(x), size of the axis, [0, 1]) = Hardmax(x)",
       Gate::OnRequest,
       Op::Hardmax},
  };
}

}  // namespace onnxslim
