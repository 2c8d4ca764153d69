#include "passes/precision/needs.h"

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <ranges>

#include "lib/eval/recipe.h"
#include "lib/ops/parameters.h"
#include "patterns/guards.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr double kSmallestNormalHalf = 0x1p-14;
/// A constant with more elements is a weight.
constexpr int64_t kWeightElements = 4096;

bool is_among(const Node& node, std::initializer_list<Op> ops) { return std::ranges::contains(ops, node.op); }

/// The largest finite magnitude. Magnitudes order as their bits do, and integers vectorise.
double peak_in(const Tensor& tensor) {
  constexpr int32_t kInfinityBits = 0x7F800000;
  int32_t peak = 0;
  for_each_element<int32_t>(tensor, 0, tensor.count(), [&](int32_t bits) {
    bits &= INT32_MAX;
    peak = std::max(peak, bits < kInfinityBits ? bits : 0);
  });
  return std::bit_cast<float>(peak);
}

bool is_weight(const Value* value) { return value && value->constant && value->constant->count() > kWeightElements; }

/// `x` of `x * constant`.
const Value* unscaled(const Value* value) {
  const Node* product = made_by(value, Op::Mul);
  if (product == nullptr) return value;
  if (product->input(0)->constant) return product->input(1);
  return product->input(1)->constant ? product->input(0) : value;
}

/// Its result can be out of reach although its operands are ordinary.
bool grows(const Node& node) {
  if (node.op == Op::Mul) return unscaled(node.input(0)) == unscaled(node.input(1));
  return is_among(node, {Op::Cosh, Op::CumProd, Op::CumSum, Op::Det, Op::DFT, Op::Exp, Op::GlobalLpPool, Op::LpPool,
                         Op::Pow, Op::ReduceL1, Op::ReduceL2, Op::ReduceProd, Op::ReduceSum, Op::ReduceSumSquare,
                         Op::Sinh, Op::STFT, Op::Tan});
}

/// It works on coordinates, or holds a sum of squares for which it has no `stash_type`.
bool needs_float_inside(const Node& node) {
  if (node.op == Op::GroupNormalization) return node.graph->model->opset() < 21;
  return is_among(node, {Op::AffineGrid, Op::GridSample, Op::InstanceNormalization, Op::LpNormalization, Op::LRN,
                         Op::MaxRoiPool, Op::MeanVarianceNormalization, Op::NegativeLogLikelihoodLoss, Op::OneHot,
                         Op::ReduceLogSum, Op::ReduceLogSumExp, Op::RoiAlign, Op::SoftmaxCrossEntropyLoss});
}

bool crashes_runtime(const Node& node) {
  return node.op == Op::Transpose && std::ranges::any_of(node.output()->uses(), [&](const Use& use) {
           return crashes_in_float16(node, *use.node);
         });
}

/// Its result is within reach whatever its operands are.
bool confines(const Node& node) {
  if (node.op == Op::Clip) {
    const ClipBounds bounds = clip_bounds(node).value_or(ClipBounds());
    return bounds.low >= -kLargestHalf && bounds.high && *bounds.high <= kLargestHalf;
  }
  return is_among(
      node, {Op::Atan, Op::Attention, Op::BatchNormalization, Op::Cos, Op::Erf, Op::GroupNormalization, Op::HardSigmoid,
             Op::InstanceNormalization, Op::LayerNormalization, Op::Log, Op::LpNormalization, Op::RMSNormalization,
             Op::Sigmoid, Op::Sign, Op::Sin, Op::Softmax, Op::Softsign, Op::Tanh});
}

/// As a power spectrum does on its way through a filter bank.
bool leads_to_logarithm(const Node& node) {
  constexpr int kMostSteps = 6;
  const Node* at = &node;
  for (int step = 0; step < kMostSteps && at && at->output(); ++step) {
    at = at->output()->only_reader();
    if (at && at->op == Op::Log) return true;
  }
  return false;
}

/// A layer with large weights runs in float16 even on a wide input, or little of a model would.
bool is_layer(const Node& node) {
  return is_among(node, {Op::Conv, Op::ConvTranspose, Op::Einsum, Op::Gemm, Op::GRU, Op::LSTM, Op::MatMul, Op::RNN}) &&
         std::ranges::any_of(node.inputs(), is_weight) && !leads_to_logarithm(node);
}

Need need_of_cast(const Value& source) {
  if (source.dtype() == DType::Float16) return {.origin = Origin::Activation};
  if (is_float(source.dtype())) return {.origin = Origin::Activation, .reach = Reach::Wide};
  const bool is_flag =
      source.dtype() == DType::Bool || (provably_le(-1, source.type.low) && provably_le(source.type.high, 1));
  return {.origin = is_flag ? Origin::Fixed : Origin::Count};
}

}  // namespace

/// What the float inputs of a node have among them.
struct Needs::Operands {
  Origin origin = Origin::Fixed;
  Reach variable_reach = Reach::Half;
  bool has_huge_constant = false;
  bool has_tiny_constant = false;
};

bool exceeds_half(const Tensor& tensor) { return tensor.dtype == DType::Float && peak_in(tensor) > kLargestHalf; }

double Needs::peak_of(const Value& constant) {
  std::optional<double>& peak = peaks_[constant.id];
  if (!peak) peak = constant.dtype() == DType::Float ? peak_in(*constant.constant) : 0;
  return *peak;
}

Need Needs::of(const Value& value) {
  if (!value.constant) return needs_[value.id];
  return {.origin = is_weight(&value) ? Origin::Activation : Origin::Fixed,
          .reach = peak_of(value) > kLargestHalf ? Reach::Wide : Reach::Half};
}

Needs::Operands Needs::operands_of(const Node& node) {
  Operands operands;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* input = node.input(index);
    if (input == nullptr || input->dtype() != DType::Float) continue;
    const Need need = of(*input);
    operands.origin = std::max(operands.origin, need.origin);
    if (!input->constant) {
      operands.variable_reach = std::max(operands.variable_reach, need.reach);
      continue;
    }
    const bool is_bias = input->constant->count() > 1 && (node.op == Op::Add || index >= 2);
    operands.has_huge_constant |= need.reach == Reach::Wide;
    operands.has_tiny_constant |= !is_bias && peak_of(*input) > 0 && peak_of(*input) < kSmallestNormalHalf;
  }
  return operands;
}

Reach Needs::reach_of(const Node& node, const Operands& operands) {
  if (node.op == Op::Reciprocal || (node.op == Op::Pow && scalar_in(node.input(1)).value_or(0) < 0))
    return Reach::Inverse;
  if (node.op == Op::Div && node.input(0)->constant && !operands.has_huge_constant) return Reach::Inverse;
  if (node.op == Op::Div && of(*node.input(1)).reach == Reach::Wide) return Reach::Half;
  if (node.op == Op::Mul && !node.input(0)->constant && !node.input(1)->constant &&
      (of(*node.input(0)).reach == Reach::Inverse) != (of(*node.input(1)).reach == Reach::Inverse)) {
    return Reach::Half;
  }
  if (grows(node)) return Reach::Wide;
  if (operands.has_tiny_constant && is_among(node, {Op::Add, Op::Clip, Op::Div, Op::Max})) return Reach::Wide;
  if (confines(node)) return Reach::Half;
  const bool constants_are_bounds = is_among(node, {Op::Clip, Op::Max, Op::Min});
  return operands.has_huge_constant && !constants_are_bounds ? Reach::Wide : operands.variable_reach;
}

bool Needs::judge(const Node& node) {
  Operands operands = operands_of(node);
  if (is_layer(node)) operands.variable_reach = Reach::Half;
  if (const auto* fill = node.find<TensorPtr>("value")) operands.has_huge_constant = exceeds_half(**fill);

  Need result{.origin = operands.origin, .reach = reach_of(node, operands)};
  if (node.op == Op::Cast) result = need_of_cast(*node.input(0));
  if (node.op == Op::Range) result.origin = Origin::Count;
  if (node.op == Op::Sin || node.op == Op::Cos) result.origin = Origin::Fixed;
  if (node.op == Op::Other || info_of(node.op).kind == OpKind::Random) result = {.origin = Origin::Activation};
  for (const Value* output : node.outputs) {
    if (output) set(*output, result);
  }

  const bool divides_by_count = node.op == Op::Div && of(*node.input(1)).origin == Origin::Count;
  return result.fits_half() && Need{operands.origin, operands.variable_reach}.fits_half() && !divides_by_count &&
         !operands.has_huge_constant && !operands.has_tiny_constant && !needs_float_inside(node) &&
         !crashes_runtime(node);
}

}  // namespace onnxslim
