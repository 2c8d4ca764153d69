// Identities of elementwise arithmetic.
#include <algorithm>
#include <array>

#include "patterns/cleanup/elements.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

struct Neutral {
  Op op = Op::Other;
  double element = 0;
  bool on_either_side = true;
};

constexpr auto kNeutrals = std::to_array<Neutral>({
    {Op::Add, 0},
    {Op::And, 1},
    {Op::BitwiseOr, 0},
    {Op::BitwiseXor, 0},
    {Op::Div, 1, false},
    {Op::Mul, 1},
    {Op::Or, 0},
    {Op::Pow, 1, false},
    {Op::Sub, 0, false},
    {Op::Xor, 0},
});

Verdict remove_neutral_operand(Node& root, Patch& patch) {
  if (!root.attributes.empty()) return refuse("it broadcasts in the manner of opset 6");
  const Neutral& neutral = *std::ranges::find(kNeutrals, root.op, &Neutral::op);
  for (const size_t side : {1, 0}) {
    Value* operand = root.input(side);
    Value* x = root.input(1 - side);
    if ((side == 0 && !neutral.on_either_side) || fill_of(operand) != neutral.element) continue;
    if (broadcasts_into(operand, x) || have_same_shape(x, root.output())) return patch.replace_root(x);
    return patch.replace_root(patch.add(Op::Expand, {x, shape_list_of(patch, operand)}));
  }
  return refuse("no operand is proved to be neutral");
}

Verdict cancel_inverse_pair(Node& root, Patch& patch) {
  const Node* first = made_by(root.input(0), root.op);
  return first ? patch.replace_root(first->input(0)) : refuse("it does not read its own inverse");
}

bool rounds(Op op) { return op == Op::Ceil || op == Op::Floor || op == Op::Round; }

Verdict remove_repetition(Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (info_of(root.op).kind == OpKind::Broadcasting) {
    const bool is_repeated = std::ranges::count(root.inputs(), x) == std::ssize(root.inputs());
    return is_repeated ? patch.replace_root(x) : refuse("its operands differ");
  }
  const Node* first = x->producer;
  const bool repeats = first && (first->op == root.op || (rounds(root.op) && rounds(first->op)));
  return repeats ? patch.replace_root(x) : refuse("it does not repeat what its input went through");
}

Verdict mask_once(Node& root, Patch& patch) {
  for (const Value* mask : root.inputs()) {
    Value* masked = other_input(root, mask);
    const Node* first = made_by(masked, Op::Mul);
    const bool is_flag = provably_le(0, mask->type.low) && provably_le(mask->type.high, 1);
    if (is_flag && first && std::ranges::contains(first->inputs(), mask)) return patch.replace_root(masked);
  }
  return refuse("it is not a second product with the same zeros and ones");
}

Verdict absorb_negation(Node& root, Patch& patch) {
  for (const Value* operand : root.inputs()) {
    const Node* negation = made_by(operand, Op::Neg);
    if (!negation || !root.attributes.empty()) continue;
    Value* y = negation->input(0);
    if (root.op == Op::Abs || root.op == Op::Cos) return patch.replace_root(patch.add_like(root, {y}));
    if (root.op == Op::Add) return patch.replace_root(patch.add(Op::Sub, {other_input(root, operand), y}));
    if (operand == root.input(1)) return patch.replace_root(patch.add(Op::Add, {root.input(0), y}));
  }
  return refuse("it reads no Neg that it can absorb");
}

}  // namespace

Patterns arithmetic_patterns() {
  return {
      {"NeutralOperand",
       {Op::Add, Op::And, Op::BitwiseOr, Op::BitwiseXor, Op::Div, Op::Mul, Op::Or, Op::Pow, Op::Sub, Op::Xor},
       remove_neutral_operand,
       "x + 0 = x - 0 = x * 1 = x / 1 = Pow(x, 1) = And(x, true) = Or(x, false) = x"},
      {"InversePair",
       {Op::BitwiseNot, Op::Neg, Op::Not, Op::Reciprocal},
       cancel_inverse_pair,
       "Neg(Neg(x)) = Not(Not(x)) = 1 / (1 / x) = x"},
      {"Idempotent",
       {Op::Abs, Op::And, Op::Ceil, Op::Floor, Op::Max, Op::Min, Op::Or, Op::Round, Op::Sign},
       remove_repetition,
       "f(f(x)) = f(x) for Abs, Sign and rounding; And(x, x) = Or(x, x) = Min(x, x) = Max(x, x) = x"},
      {"MaskedTwice", {Op::Mul}, mask_once, "(x * m) * m = x * m where m holds only 0 and 1"},
      {"AbsorbedNeg",
       {Op::Abs, Op::Add, Op::Cos, Op::Sub},
       absorb_negation,
       "x + Neg(y) = x - y; x - Neg(y) = x + y; Abs(Neg(x)) = Abs(x)"},
  };
}

}  // namespace onnxslim
