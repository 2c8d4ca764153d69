#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

struct AlongAxis {
  Value* x = nullptr;
  int64_t axis = 0;
};

std::optional<AlongAxis> reduced_along_one_axis(const Value* value, Op op) {
  const Node* node = made_by(value, op);
  const auto reduction = node ? reduction_of(*node) : std::nullopt;
  if (!reduction || !reduction->keepdims || reduction->axes.size() != 1) return std::nullopt;
  return AlongAxis{node->input(0), reduction->axes.front()};
}

// The `x` of `ReduceSum(Exp(x))`.
std::optional<AlongAxis> summed_exponentials(const Value* value) {
  const auto sum = reduced_along_one_axis(value, Op::ReduceSum);
  const Node* exp = sum ? made_by(sum->x, Op::Exp) : nullptr;
  return exp ? std::optional(AlongAxis{exp->input(0), sum->axis}) : std::nullopt;
}

Verdict fuse(Patch& patch, Op op, AlongAxis logits) {
  if (!is_float_or_half(logits.x) && logits.x->dtype() != DType::Double) {
    return refuse("ONNX Runtime has no kernel for this element type");
  }
  const Dim stride = product(std::span(*logits.x->shape()).subspan(logits.axis + 1));
  if (patch.opset() < 13 && stride != 1) return refuse("before opset 13 the operator takes in all later axes");
  constexpr int64_t kLongestFastStride = 16;
  if (!provably_le(stride, kLongestFastStride)) return refuse("ONNX Runtime is slower with the operator on this axis");

  // The operator subtracts the maximum itself.
  if (const Node* sub = made_by(logits.x, Op::Sub)) {
    const auto top = reduced_along_one_axis(sub->input(1), Op::ReduceMax);
    if (top && top->x == sub->input(0) && top->axis == logits.axis) logits.x = top->x;
  }
  return patch.replace_root(patch.add(op, {logits.x}, {{"axis", logits.axis}}));
}

Verdict fuse_softmax(Node& root, Patch& patch) {
  Product product = product_of(root);
  const Value* total = product.take(-1);
  const Node* exp = total ? made_by(product.sole(1), Op::Exp) : nullptr;
  const auto logits = exp ? summed_exponentials(total) : std::nullopt;
  if (!logits || logits->x != exp->input(0)) return refuse("it does not divide exponentials by their sum");
  return fuse(patch, Op::Softmax, *logits);
}

Verdict fuse_log_softmax(Node& root, Patch& patch) {
  if (root.output()->dtype() == DType::Double)
    return refuse("ONNX Runtime's kernel for double turns NaN into a number");
  if (root.op == Op::Log) {
    const Node* softmax = made_by(root.input(0), Op::Softmax);
    if (!softmax || !has_one_use(root.input(0))) return refuse("it is not the only reader of a Softmax");
    return patch.replace_root(patch.add(Op::LogSoftmax, softmax->inputs(), softmax->attributes));
  }
  const Node* log = made_by(root.input(1), Op::Log);
  const auto logits =
      log ? summed_exponentials(log->input(0)) : reduced_along_one_axis(root.input(1), Op::ReduceLogSumExp);
  if (!logits || logits->x != root.input(0)) return refuse("it does not subtract the log of summed exponentials");
  return fuse(patch, Op::LogSoftmax, *logits);
}

}  // namespace

Patterns softmax_patterns() {
  return {
      {"Softmax",
       {Op::Div, Op::Mul},
       fuse_softmax,
       "Exp(x) / ReduceSum(Exp(x)) = Softmax(x), with or without the maximum subtracted",
       Gate::Always,
       Op::Softmax},
      {"LogSoftmax",
       {Op::Log, Op::Sub},
       fuse_log_softmax,
       "Log(Softmax(x)) = x - Log(ReduceSum(Exp(x))) = LogSoftmax(x)",
       Gate::Always,
       Op::LogSoftmax},
  };
}

}  // namespace onnxslim
