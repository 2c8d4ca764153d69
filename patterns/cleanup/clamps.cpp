// Relu, Clip, and Min or Max with a number.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

struct Clamp {
  Value* x = nullptr;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

/// What a Clip without a bound clips to. For floats that is finite, so it changes infinities.
double absent_bound(DType dtype) {
  if (dtype == DType::Float16) return 65504;
  if (dtype == DType::Double) return DBL_MAX;
  return is_float(dtype) ? FLT_MAX : HUGE_VAL;
}

std::optional<Clamp> clamp_in(const Node* node) {
  if (node == nullptr || node->contradictory) return std::nullopt;
  if (node->op == Op::Relu || node->op == Op::Clip) {
    const std::optional<ClipBounds> bounds = clip_bounds(*node);
    if (!bounds) return std::nullopt;
    const double absent = node->op == Op::Clip ? absent_bound(node->input(0)->dtype()) : HUGE_VAL;
    const Clamp clamp{node->input(0), bounds->low.value_or(-absent), bounds->high.value_or(absent)};
    return clamp.low <= clamp.high ? std::optional(clamp) : std::nullopt;
  }
  if ((node->op != Op::Min && node->op != Op::Max) || node->inputs().size() != 2) return std::nullopt;
  for (const size_t side : {1, 0}) {
    const std::optional<double> bound = scalar_operand(*node, side);
    if (!bound) continue;
    Value* x = node->input(1 - side);
    return node->op == Op::Min ? Clamp{.x = x, .high = *bound} : Clamp{.x = x, .low = *bound};
  }
  return std::nullopt;
}

/// What the operator that makes `x` keeps it within.
Clamp range_of(const Value& x) {
  if (const std::optional<Clamp> clamp = clamp_in(x.producer)) return *clamp;
  const Op op = x.producer ? x.producer->op : Op::Other;
  if (op == Op::HardSigmoid) return {.low = 0, .high = 1};
  const bool is_nonnegative = op == Op::Abs || op == Op::Exp || op == Op::Softmax || op == Op::Sqrt;
  return is_nonnegative && is_float(x.dtype()) ? Clamp{.low = 0} : Clamp();
}

bool is_provably_within(const Value& x, const Clamp& clamp) {
  constexpr double kLimit = 0x1p62;
  const auto whole = [&](double bound) { return static_cast<int64_t>(std::clamp(bound, -kLimit, kLimit)); };
  const Clamp range = range_of(x);
  const bool above =
      range.low >= clamp.low || (clamp.low < kLimit && provably_le(whole(std::ceil(clamp.low)), x.type.low));
  return above && (range.high <= clamp.high ||
                   (clamp.high > -kLimit && provably_le(x.type.high, whole(std::floor(clamp.high)))));
}

Verdict remove_idle_clamp(Node& root, Patch& patch) {
  const std::optional<Clamp> clamp = clamp_in(&root);
  if (!clamp) return refuse("its bounds are not numbers");
  return is_provably_within(*clamp->x, *clamp) ? patch.replace_root(clamp->x) : refuse("its input may pass a bound");
}

bool runtime_clips(DType dtype, int opset) {
  const bool is_common = dtype == DType::Double || dtype == DType::Int32 || dtype == DType::Int64;
  return is_common ? opset >= 12 : dtype == DType::Float || dtype == DType::Float16;
}

Verdict merge_clamps(Node& root, Patch& patch) {
  const std::optional<Clamp> outer = clamp_in(&root);
  const std::optional<Clamp> inner = outer ? clamp_in(outer->x->producer) : std::nullopt;
  if (!inner) return refuse("it is not the second of two clamps to numbers");
  if (!runtime_clips(root.output()->dtype(), patch.opset())) return refuse("ONNX Runtime has no Clip for this type");
  const double low = std::clamp(inner->low, outer->low, outer->high);
  const double high = std::clamp(inner->high, outer->low, outer->high);
  ClipBounds bounds;
  if (low != -absent_bound(root.output()->dtype())) bounds.low = low;
  if (high != absent_bound(root.output()->dtype())) bounds.high = high;
  return patch.replace_root(patch.clip(inner->x, bounds));
}

}  // namespace

Patterns clamp_patterns() {
  const std::vector<Op> clamps = {Op::Clip, Op::Max, Op::Min, Op::Relu};
  return {
      {"IdleClamp", clamps, remove_idle_clamp, "Clip(x) = x where x lies within the bounds, as for Relu, Min and Max"},
      {"ClampChain", clamps, merge_clamps, "Two of Relu, Clip, and Min or Max with a number are one Clip"},
  };
}

}  // namespace onnxslim
