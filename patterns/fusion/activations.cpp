#include "patterns/fusion/activations.h"

#include <cmath>
#include <numbers>

#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr std::string_view kNoKernel = "ONNX Runtime has no kernel for this element type";

// The result of `match(x, gate, coefficient)` for a node that computes `coefficient * x * gate`, in either order.
template <typename Match>
auto match_gated(const Node& last, Match match) -> decltype(match(nullptr, nullptr, 1.0)) {
  Product product = product_of(last);
  Value* first = product.take(1);
  Value* second = product.take(1);
  if (!second || !product.factors.empty() || !is_float(first->dtype())) return {};
  const auto found = match(first, second, product.coefficient);
  return found ? found : match(second, first, product.coefficient);
}

std::optional<HardSigmoidMatch> match_clipped_line(Value* clipped, double coefficient, Value* gated) {
  const Node* clip = made_by(clipped, Op::Clip);
  const auto bounds = clip ? clip_bounds(*clip) : std::nullopt;
  const DType dtype = clipped->dtype();
  if (!bounds || bounds->low != 0 || !bounds->high || *bounds->high <= 0 || !is_float(dtype) ||
      !is_near(coefficient * *bounds->high, 1, dtype)) {
    return std::nullopt;
  }
  std::optional line = Line{clip->input(0), 1 / *bounds->high};
  for (int step = 0; step < 2 && line; ++step) {
    line = look_through(*line);
    if (!line || line->offset != 0.5) continue;
    // In `Clip(x / 6 + 0.5, 0, 1)` the slope comes before the offset.
    if (const auto sloped = look_through(*line); sloped && sloped->offset == 0.5 && line->slope == 1) line = sloped;
    if (std::isnormal(static_cast<float>(line->slope))) return HardSigmoidMatch{line->x, line->slope, gated};
  }
  return std::nullopt;
}

Verdict fuse_gelu(Node& root, Patch& patch) {
  const auto gelu = match_gelu(root);
  if (!gelu) return refuse("it does not end a Gelu");
  if (!is_float_or_half(gelu->x)) return refuse(kNoKernel);
  Attributes attributes;
  if (gelu->uses_tanh) set_attribute(attributes, "approximate", std::string("tanh"));
  return patch.replace_root(patch.add(Op::Gelu, {gelu->x}, attributes));
}

Verdict fuse_hard_sigmoid(Node& root, Patch& patch) {
  const auto match = match_hard_sigmoid(root);
  if (!match) return refuse("it does not end a hard sigmoid");
  if (!is_float_or_half(match->x)) return refuse(kNoKernel);
  Value* gate = patch.add(Op::HardSigmoid, {match->x}, {{"alpha", static_cast<float>(match->alpha)}, {"beta", 0.5F}});
  return patch.replace_root(match->gated ? patch.add(Op::Mul, {match->gated, gate}) : gate);
}

Verdict fuse_unary(Patch& patch, Op op, Value* x) {
  if (!x) return refuse("it does not multiply a value by that function of it");
  return is_float_or_half(x) ? patch.replace_root(patch.add(op, {x})) : refuse(kNoKernel);
}

Verdict fuse_hard_swish(Node& root, Patch& patch) { return fuse_unary(patch, Op::HardSwish, match_hard_swish(root)); }
Verdict fuse_mish(Node& root, Patch& patch) { return fuse_unary(patch, Op::Mish, match_mish(root)); }

Verdict fuse_swish(Node& root, Patch& patch) {
  const auto line = match_gated(root, [](Value* x, Value* gate, double coefficient) -> std::optional<Line> {
    const Node* sigmoid = made_by(gate, Op::Sigmoid);
    if (!sigmoid || coefficient != 1) return std::nullopt;
    const Line plain{sigmoid->input(0)};
    const auto scaled = plain.x == x ? plain : look_through(plain);
    return scaled && scaled->x == x && scaled->offset == 0 ? scaled : std::nullopt;
  });
  if (!line) return refuse("it does not multiply a value by its Sigmoid");
  if (!is_float_or_half(line->x)) return refuse(kNoKernel);
  return patch.replace_root(patch.add(Op::Swish, {line->x}, {{"alpha", static_cast<float>(line->slope)}}));
}

}  // namespace

std::optional<GeluMatch> match_gelu(const Node& last) {
  return match_gated(last, [](Value* x, Value* gate, double coefficient) -> std::optional<GeluMatch> {
    auto line = look_through({gate, coefficient});
    if (const auto further = line ? look_through(*line) : std::nullopt) line = further;
    if (!line || line->slope != 0.5 || line->offset != 0.5) return std::nullopt;
    const Node* erf = made_by(line->x, Op::Erf);
    if (erf && is_polynomial(erf->input(0), x, {0, 1 / std::numbers::sqrt2})) return GeluMatch{x, false};
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Node* tanh = made_by(line->x, Op::Tanh);
    if (tanh && is_polynomial(tanh->input(0), x, {0, kSlope, 0, kSlope * 0.044715})) return GeluMatch{x, true};
    return std::nullopt;
  });
}

std::optional<HardSigmoidMatch> match_hard_sigmoid(const Node& last) {
  const Product product = product_of(last);
  if (product.factors.size() == 1 && product.factors[0].power == 1) {
    return match_clipped_line(product.factors[0].value, product.coefficient, nullptr);
  }
  return match_gated(
      last, [](Value* gated, Value* gate, double coefficient) { return match_clipped_line(gate, coefficient, gated); });
}

Value* match_hard_swish(const Node& last) {
  return match_gated(last, [](Value* x, Value* gate, double coefficient) -> Value* {
    const Node* hard = made_by(gate, Op::HardSigmoid);
    const bool fits = hard && hard->input(0) == x && coefficient == 1 && hard->float_or("beta", 0.5) == 0.5 &&
                      is_near(hard->float_or("alpha", 0.2F), 1.0 / 6, x->dtype());
    return fits ? x : nullptr;
  });
}

Value* match_mish(const Node& last) {
  return match_gated(last, [](Value* x, Value* gate, double coefficient) -> Value* {
    const Node* tanh = made_by(gate, Op::Tanh);
    const Node* softplus = tanh ? made_by(tanh->input(0), Op::Softplus) : nullptr;
    return softplus && softplus->input(0) == x && coefficient == 1 ? x : nullptr;
  });
}

Patterns activation_patterns() {
  return {
      {"Gelu",
       {Op::Mul, Op::Div},
       fuse_gelu,
       "x * (1 + Erf(x / sqrt(2))) / 2 = Gelu(x), and the Tanh form likewise",
       Gate::Always,
       Op::Gelu},
      {"HardSigmoid",
       {Op::Mul, Op::Div, Op::Clip},
       fuse_hard_sigmoid,
       "Clip(x + 3, 0, 6) / 6 = HardSigmoid(x), also inside a product",
       Gate::Always,
       Op::HardSigmoid},
      {"HardSwish",
       {Op::Mul},
       fuse_hard_swish,
       "x * HardSigmoid(x, alpha = 1/6) = HardSwish(x)",
       Gate::Always,
       Op::HardSwish},
      {"Mish", {Op::Mul}, fuse_mish, "x * Tanh(Softplus(x)) = Mish(x)", Gate::Always, Op::Mish},
      {"Swish", {Op::Mul}, fuse_swish, "x * Sigmoid(alpha * x) = Swish(x)", Gate::OnRequest, Op::Swish},
  };
}

}  // namespace onnxslim
