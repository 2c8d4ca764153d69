// Bounds on every element of an elementwise operator's result, which decide comparisons on tensors of any size.
#include "shape_inference/contents.h"

namespace onnxslim {
namespace {

struct Bounds {
  Dim low;
  Dim high;

  bool is_nonnegative() const { return provably_nonnegative(low); }
  bool excludes_zero() const { return provably_positive(low) || provably_lt(high, 0); }
};

Bounds truth(bool surely_true, bool surely_false) {
  return {surely_true ? 1 : 0, surely_false && !surely_true ? 0 : 1};
}
Bounds negated(const Bounds& x) { return {-x.high, -x.low}; }
Bounds inverted(const Bounds& x) { return {1 - x.high, 1 - x.low}; }
Bounds is_less(const Bounds& a, const Bounds& b) {
  return truth(provably_lt(a.high, b.low), provably_le(b.high, a.low));
}

Bounds is_equal(const Bounds& a, const Bounds& b) {
  return truth(a.low == a.high && a.low == b.low && a.low == b.high,
               provably_lt(a.high, b.low) || provably_lt(b.high, a.low));
}

// One known side is enough for the side that the operator cuts.
Bounds smaller(const Bounds& a, const Bounds& b) {
  const Dim either_high = a.high.known() ? a.high : b.high;
  return {min(a.low, b.low), a.high.known() && b.high.known() ? min(a.high, b.high) : either_high};
}
Bounds larger(const Bounds& a, const Bounds& b) { return negated(smaller(negated(a), negated(b))); }

Bounds multiplied(const Bounds& a, const Bounds& b) {
  if (a.is_nonnegative() && b.is_nonnegative()) return {a.low * b.low, a.high * b.high};
  const auto scaled = [](const Bounds& x, Dim factor) -> Bounds {
    if (provably_nonnegative(factor)) return {x.low * factor, x.high * factor};
    return provably_le(factor, 0) ? Bounds{x.high * factor, x.low * factor} : Bounds();
  };
  if (b.low == b.high) return scaled(a, b.low);
  return a.low == a.high ? scaled(b, a.low) : Bounds();
}

Bounds chosen(const Bounds& condition, const Bounds& a, const Bounds& b) {
  if (condition.low == 1) return a;
  return condition.high == 0 ? b : Bounds{min(a.low, b.low), max(a.high, b.high)};
}

Bounds bounds_of_result(Context& context) {
  const auto input = [&](size_t index) { return Bounds{context.input(index).low, context.input(index).high}; };
  const Bounds a = input(0);
  const Bounds b = input(1);
  const bool floating = is_float(context.output().dtype);
  // A float without bounds may be NaN, which no comparison or minimum treats as a number.
  for (const Value* operand : context.node.inputs()) {
    if (operand && is_float(operand->dtype()) && !(operand->type.low.known() && operand->type.high.known())) return {};
  }
  const bool is_binary = context.node.inputs().size() == 2;
  switch (context.node.op) {
    case Op::Cast:
    case Op::CastLike:
      if (context.output().dtype == DType::Bool) return truth(a.excludes_zero(), a.low == 0 && a.high == 0);
      return a;
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
      return a;
    case Op::Not:
      return inverted(a);
    case Op::Neg:  // Bounds cannot say -0.
      return floating && !a.excludes_zero() ? Bounds() : negated(a);
    case Op::Abs:
      return a.is_nonnegative() ? a : Bounds{0, max(a.high, -a.low)};
    case Op::Relu:
      return larger(a, {0, 0});
    case Op::Add:
      return {a.low + b.low, a.high + b.high};
    case Op::Sub:
      return {a.low - b.high, a.high - b.low};
    case Op::Mul:
      if (floating && !(a.is_nonnegative() && b.is_nonnegative())) return {};
      return multiplied(a, b);
    case Op::Div:
      if (floating || b.low != b.high || !provably_positive(b.low)) return {};
      return {trunc_div(a.low, b.low), trunc_div(a.high, b.low)};
    case Op::Min:
    case Op::And:
      return is_binary ? smaller(a, b) : Bounds();
    case Op::Max:
    case Op::Or:
      return is_binary ? larger(a, b) : Bounds();
    case Op::Less:
      return is_less(a, b);
    case Op::Greater:
      return is_less(b, a);
    case Op::LessOrEqual:
      return inverted(is_less(b, a));
    case Op::GreaterOrEqual:
      return inverted(is_less(a, b));
    case Op::Equal:
      return is_equal(a, b);
    case Op::Where:
      return chosen(a, b, input(2));
    default:
      return {};
  }
}

}  // namespace

void compute_bounds(Context& context) {
  Type& result = context.output();
  const Bounds bounds = bounds_of_result(context);
  // Past either end the result could have wrapped or been rounded, and then neither bound holds.
  if (!is_held_exactly(bounds.low, result.dtype) || !is_held_exactly(bounds.high, result.dtype)) return;
  result.low = bounds.low;
  result.high = bounds.high;
}

}  // namespace onnxslim
