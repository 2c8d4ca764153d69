#include <algorithm>
#include <cmath>

#include "patterns/affine/absorb.h"
#include "patterns/attention/support.h"
#include "patterns/fusion/algebra.h"
#include "patterns/idioms.h"
#include "patterns/layout/chain.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr std::string_view kNoChain = "it is no scale or bias along one axis, or it belongs to an idiom";
constexpr std::string_view kExact = "its result may be a size, or is rounded or compared";

// Moving a shift past a product trades `(x - mean) * w` for `x * w - mean * w`, which cancels if the mean is large.
bool is_small_shift(const Affine& map, DType dtype) {
  return largest_magnitude(map.shift) <= (bit_width(dtype) < 32 ? 2 : 16);
}

Verdict fold_backward(Node& root, Patch& patch) {
  Value* x = affine_input(root);
  if (!x) return refuse(kNoChain);
  const bool is_bias = root.op == Op::Add && made_by(x, Op::MatMul);
  if (is_bias || !has_one_use(x) || !may_absorb(x) || x->graph != root.graph)
    return refuse("no weights serve its input alone");
  const auto chain = chain_from(root, patch.options());
  if (!chain) return refuse(kNoChain);
  if (affine_input(*x->producer) && must_stay_exact(chain->output)) return refuse(kExact);
  if (Value* folded = absorb(patch, x, chain->map)) {
    // Views around the chain meet once it is gone, which pays for a MatMul's new bias.
    const Node* next = chain->output->only_reader();
    const bool views_meet = next && next->graph == root.graph && is_view(*next) && next->input(0) == chain->output &&
                            is_view(*x->producer) && next->output()->shape();
    Value* viewed = views_meet ? view_as(patch, folded, *next->output()->shape()) : nullptr;
    return viewed ? patch.replace(next->output(), viewed) : patch.replace(chain->output, folded);
  }
  const bool may_leave_shift = chain->length > 1 && chain->map.scales() && chain->map.shifts();
  Value* scaled = may_leave_shift ? absorb(patch, x, chain->map.without_shift()) : nullptr;
  if (!scaled) return refuse("no weights that serve its input alone can take it");
  return patch.replace(chain->output, apply(patch, scaled, chain->map.without_scale(), x->dtype(), x->rank()));
}

bool is_padded(const Node& node) {
  return node.op == Op::Conv && (node.string_or("auto_pad", "").starts_with("SAME") ||
                                 std::ranges::any_of(node.ints_or("pads", {}), [](int64_t pad) { return pad != 0; }));
}

// The axis of its first input that a node with a constant weight sums over.
std::optional<int64_t> summed_axis(const Use& use) {
  const Node& node = *use.node;
  if (node.op != Op::Conv && node.op != Op::Gemm && node.op != Op::MatMul) return std::nullopt;
  if (use.index != 0 || node.contradictory || !node.input(1)->constant || node.input(1)->constant->count() == 0)
    return std::nullopt;
  if (node.op == Op::MatMul)
    return node.input(1)->rank() == 2 ? std::optional(node.input(0)->rank() - 1) : std::nullopt;
  return node.int_or("transA", 0) == 0 && node.input(1)->rank() >= 2 ? std::optional(1) : std::nullopt;
}

// The node's weight, with each row that meets a channel of the input multiplied by that channel's factor.
Value* weight_times(Patch& patch, const Node& node, Value* weight, const Numbers& factors) {
  if (node.op == Op::Conv) return scaled_within_groups(patch, weight, factors, node.int_or("group", 1));
  return mapped_constant(patch, weight, {node.int_or("transB", 0) != 0 ? 1 : 0, factors, Numbers(factors.size())}, 2);
}

// What the node adds to each output channel when its input is shifted.
std::optional<Affine> passed_shift(Patch& patch, const Node& node, const Numbers& shift) {
  Value* terms = weight_times(patch, node, patch.cast(node.input(1), wide_type(node.input(1)->dtype())), shift);
  if (!terms) return std::nullopt;
  Reduction over{.keepdims = false};
  const int64_t kept = node.op == Op::Conv || node.int_or("transB", 0) != 0 ? 0 : 1;
  for (int64_t axis = 0; axis < terms->rank(); ++axis) {
    if (axis != kept) over.axes.push_back(axis);
  }
  const Value* sums = patch.reduce(Op::ReduceSum, terms, over);
  if (!sums->constant) return std::nullopt;
  Affine passed{node.op == Op::MatMul ? node.output()->rank() - 1 : 1, Numbers(sums->constant->count(), 1),
                sums->constant->to_doubles()};
  for (double& sum : passed.shift) sum *= node.float_or("alpha", 1);
  return passed;
}

Verdict fold_into_reader(Patch& patch, const Node& node, Value* x, const Affine& map) {
  Values inputs = node.inputs();
  inputs[0] = x;
  inputs[1] = weight_times(patch, node, inputs[1], map.scale);
  if (!inputs[1]) return refuse("the weight would overflow or fade");
  Value* result = patch.add_like(node, inputs);
  if (!map.shifts()) return patch.replace(node.output(), result);
  const auto passed = node.output()->shape() ? passed_shift(patch, node, map.shift) : std::nullopt;
  if (!passed) return refuse("the bias would overflow");
  if (node.op != Op::MatMul)
    return patch.replace(node.output(), absorb_into_weights(patch, *result->producer, *passed));
  const Node* add = node.output()->only_reader();
  if (!add || add->op != Op::Add || add->graph != node.graph || !affine_input(*add)) {
    return patch.replace(node.output(), apply(patch, result, *passed, x->dtype(), x->rank()));
  }
  Value* bias = mapped_constant(patch, other_input(*add, node.output()), *passed, x->rank());
  return patch.replace(add->output(), bias ? patch.add(Op::Add, {result, bias}) : nullptr);
}

Verdict fold_forward(Node& root, Patch& patch) {
  constexpr size_t kMostReaders = 8;
  const auto& uses = root.output()->uses();
  const auto has_weights = [&](const Use& use) { return use.node->graph == root.graph && summed_axis(use); };
  if (!affine_input(root) || uses.empty() || uses.size() > kMostReaders || !std::ranges::all_of(uses, has_weights)) {
    return refuse("it is no scale or bias that only a Conv, Gemm or MatMul with constant weights reads");
  }
  auto chain = chain_to(root, patch.options());
  if (!chain || !std::ranges::all_of(uses, [&](const Use& use) { return chain->map.is_along(*summed_axis(use)); }))
    return refuse(kNoChain);
  Value* x = chain->input;
  Affine& map = chain->map;
  // Padding is not shifted, so there the shift stays, and comes first.
  if (map.shifts() && (!is_small_shift(map, x->dtype()) ||
                       std::ranges::any_of(uses, [](const Use& use) { return is_padded(*use.node); }))) {
    if (chain->length == 1 || bit_width(x->dtype()) < 32)
      return refuse("a bias cannot move into a padded Conv, nor a large one into any");
    Affine shift = map.without_scale();
    for (size_t index = 0; index < map.scale.size(); ++index) shift.shift[index] /= map.scale[index];
    x = apply(patch, x, shift, x->dtype(), x->rank());
    if (!x) return refuse("a scale is too near zero");
    map = map.without_shift();
  }
  for (const Use& use : uses) {
    if (const Verdict folded = fold_into_reader(patch, *use.node, x, map); !folded.accepted()) return folded;
  }
  return {};
}

Verdict shorten_chain(Node& root, Patch& patch) {
  const Node* next = affine_input(root) ? root.output()->only_reader() : nullptr;
  const Node* last = next && affine_input(*next) ? next->output()->only_reader() : nullptr;
  const auto chain = last && affine_input(*last) ? chain_from(root, patch.options()) : std::nullopt;
  if (!chain || chain->length < 3) return refuse("it does not start three scales and biases along one axis");
  Value* x = chain->input;
  if (must_stay_exact(chain->output)) return refuse(kExact);
  if (!is_small_shift(chain->map, x->dtype())) return refuse("the bias is so large that digits would cancel");
  return patch.replace(chain->output, apply(patch, x, chain->map, x->dtype(), x->rank()));
}

// The factor of a node that multiplies or divides by one number.
std::optional<double> factor_of(const Node* node, const Options& options) {
  if (!node || (node->op != Op::Mul && node->op != Op::Div) || !affine_input(*node)) return std::nullopt;
  const auto number = scalar_in(other_input(*node, affine_input(*node)));
  if (!number || !std::isnormal(static_cast<float>(*number)) || must_stay_recognisable(*node, options.aggressive))
    return std::nullopt;
  return node->op == Op::Mul ? *number : 1 / *number;
}

Verdict move_scale_across(Node& root, Patch& patch) {
  for (const size_t side : {1, 0}) {
    const Node* scaling = sole_producer(root.input(side));
    Value* other = root.input(1 - side);
    const auto factor =
        has_one_use(other) && other->graph == root.graph ? factor_of(scaling, patch.options()) : std::nullopt;
    Value* scaled = factor && std::abs(*factor) <= 1 ? absorb(patch, other, Affine::scaling(*factor)) : nullptr;
    if (!scaled) continue;
    Values inputs(2, scaled);
    inputs[side] = affine_input(*scaling);
    return patch.replace_root(patch.add_like(root, inputs));
  }
  return refuse("no operand has a scale that the other's constants can take");
}

}  // namespace

Patterns affine_patterns() {
  const std::vector<Op> affine{Op::BatchNormalization, Op::Mul, Op::Div, Op::Add, Op::Sub, Op::Neg};
  return {
      {"AffineIntoProducer", affine, fold_backward,
       "Conv(x, w, b) * s + t = Conv(x, w * s, b * s + t); also for BatchNormalization, into ConvTranspose, Gemm, "
       "MatMul, normalizations and embeddings, and through layout operators"},
      {"AffineIntoReader", affine, fold_forward,
       "Conv(x * s + t, w, b) = Conv(x, w * s, b + w . t); also into Gemm and MatMul. Before a padded Conv, x + t / s "
       "stays"},
      {"AffineChain", affine, shorten_chain, "(x + a) * b + c = x * b + (a * b + c)"},
      {"ScaleAcrossMatMul",
       {Op::MatMul},
       move_scale_across,
       "MatMul(a, b * s) = MatMul(a * s, b), where the constants that make a can take s"},
  };
}

}  // namespace onnxslim
