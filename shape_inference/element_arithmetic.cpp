// The contents of an elementwise operator's result, as expressions.
#include <algorithm>
#include <bit>
#include <numeric>

#include "lib/dim/expression.h"
#include "lib/ops/parameters.h"
#include "shape_inference/contents.h"

namespace onnxslim {
namespace {

// 1 or 0. An element that comes from data may be anywhere in int64, where the difference could wrap.
Dim is_less(Dim a, Dim b) {
  if (provably_lt(a, b)) return 1;
  if (provably_le(b, a)) return 0;
  const bool from_data = any_atom(b - a, [](const Atom& atom) { return atom.kind == AtomKind::Element; });
  return from_data ? Dim() : min(max(b - a, 0), 1);
}

Dim differs(Dim a, Dim b) { return is_less(a, b) + is_less(b, a); }

Dim chosen(Dim condition, Dim if_true, Dim if_false) {
  if (condition.is_constant()) return condition == 0 ? if_false : if_true;
  return if_true == if_false ? if_true : if_false + (condition * (if_true - if_false));
}

// Both are numerators over one denominator, which is also that of the result unless it is a boolean.
Dim combined(const Node& node, Dim a, Dim b) {
  switch (node.op) {
    case Op::Add:
    case Op::Sum:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Min:
    case Op::And:
      return min(a, b);
    case Op::Max:
    case Op::Or:
      return max(a, b);
    case Op::Less:
      return is_less(a, b);
    case Op::Greater:
      return is_less(b, a);
    case Op::LessOrEqual:
      return 1 - is_less(b, a);
    case Op::GreaterOrEqual:
      return 1 - is_less(a, b);
    case Op::Equal:
      return 1 - differs(a, b);
    case Op::Xor:
      return differs(a, b);
    default:
      return {};
  }
}

// A float product or quotient of 0 is -0 if the signs differ, which contents cannot say.
bool may_be_negative_zero(Dim a, Dim b) {
  return !(provably_nonnegative(a) && provably_nonnegative(b)) &&
         !(provably_different(a, 0) && provably_different(b, 0));
}

class Evaluation {
 public:
  explicit Evaluation(Context& context)
      : context_(context), node_(context.node), floating_(is_float(context.output().dtype)) {
    for (const Value* input : node_.inputs()) common_ = input ? std::lcm(common_, input->type.denominator) : common_;
  }

  void run() {
    const bool rounds = node_.op == Op::Floor || node_.op == Op::Ceil || (is_cast() && !floating_);
    // Any other fraction has been rounded, though never across a whole number.
    if (!std::has_single_bit(static_cast<uint64_t>(common_)) && !rounds) return;
    Type& result = context_.output();
    denominator_ = rounds || !floating_ ? 1 : common_;
    if (node_.op == Op::Mul) denominator_ = context_.input(0).denominator * context_.input(1).denominator;
    if (node_.op == Op::Div && floating_) denominator_ = constant_divisor().value_or(1);
    if (denominator_ > kMaxDenominator) return;
    fill_contents(result, [&](const Ints& position) {
      position_ = &position;
      const Dim element = compute();
      return is_held_exactly(element, result.dtype) ? element : Dim();
    });
    result.denominator = denominator_;
  }

 private:
  static constexpr int64_t kMaxDenominator = 1 << 20;

  bool is_cast() const { return node_.op == Op::Cast || node_.op == Op::CastLike; }

  Dim numerator(size_t index) const {
    const Type& type = context_.input(index);
    const bool fits = type.contents && type.shape->size() <= position_->size();
    return fits ? element_at(type, *position_) : Dim();
  }

  // Over the denominator that all inputs have in common.
  Dim operand(size_t index) const { return numerator(index) * (common_ / context_.input(index).denominator); }

  std::optional<int64_t> constant_divisor() const {
    const Type& divisor = context_.input(1);
    if (!divisor.contents || divisor.contents->size() != 1) return std::nullopt;
    const Dim scaled = divisor.contents->front() * (common_ / divisor.denominator);
    return provably_positive(scaled) ? scaled.constant() : std::nullopt;
  }

  Dim quotient(Dim a, Dim b) const {
    if (!floating_) return trunc_div(a, b);
    if (constant_divisor()) return a;
    return provably_positive(b) ? exact_div(a, b) : Dim();
  }

  Dim remainder(Dim a, Dim b) const {
    if (node_.int_or("fmod", 0) == 0) return floating_ ? Dim() : floor_mod(a, b);
    // ONNX Runtime takes even integers through double here.
    const bool is_plain = provably_nonnegative(a) && provably_positive(b) && is_held_exactly(a, DType::Double) &&
                          is_held_exactly(b, DType::Double);
    return is_plain ? floor_mod(a, b) : Dim();
  }

  Dim converted(Dim x) const {
    if (context_.output().dtype == DType::Bool) return differs(x, 0);
    return floating_ ? x : trunc_div(x, common_);
  }

  Dim clipped(Dim x) const {
    if (context_.opset() < 11) return {};
    if (context_.has_input(1)) x = max(x, operand(1));
    return context_.has_input(2) ? min(x, operand(2)) : x;
  }

  Dim compute() const {
    const Dim x = operand(0);
    if (is_cast()) return converted(x);
    switch (node_.op) {
      case Op::Not:
        return 1 - x;
      case Op::Neg:
        return floating_ && !provably_different(x, 0) ? Dim() : -x;
      case Op::Abs:
        return max(x, -x);
      case Op::Relu:
        return max(x, 0);
      case Op::Clip:
        return clipped(x);
      case Op::Floor:
        return floor_div(x, common_);
      case Op::Ceil:
        return common_ == 1 || provably_nonnegative(x) ? ceil_div(x, common_) : Dim();
      case Op::Round:
        return common_ == 1 ? x : Dim();
      case Op::Where:
        return chosen(numerator(0), operand(1), operand(2));
      case Op::Mul:
        return floating_ && may_be_negative_zero(x, operand(1)) ? Dim() : numerator(0) * numerator(1);
      case Op::Div:
        return quotient(x, operand(1));
      case Op::Mod:
        return remainder(x, operand(1));
      default:
        break;
    }
    if (info_of(node_.op).kind != OpKind::Broadcasting || node_.inputs().size() == 1) return {};
    Dim result = x;
    for (size_t index = 1; index < node_.inputs().size(); ++index) result = combined(node_, result, operand(index));
    return result;
  }

  Context& context_;
  const Node& node_;
  bool floating_;
  int64_t common_ = 1;
  int64_t denominator_ = 1;
  const Ints* position_ = nullptr;
};

}  // namespace

void compute_contents(Context& context) {
  const auto has_contents = [](const Value* input) { return input && input->type.contents; };
  if (std::ranges::any_of(context.node.inputs(), has_contents)) Evaluation(context).run();
}

}  // namespace onnxslim
