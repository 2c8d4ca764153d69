#include "patterns/affine/affine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "lib/eval/recipe.h"
#include "patterns/fusion/algebra.h"
#include "patterns/idioms.h"

namespace onnxslim {
namespace {

constexpr int64_t kLongestChain = 8;
// Up to this, no factor takes a float weight of any sane size out of range, so the weight need not be read.
constexpr double kLargestFactor = 0x1p32;

bool is_moderate(const Affine& map) {
  return std::max(largest_magnitude(map.scale), largest_magnitude(map.shift)) <= kLargestFactor;
}

// The one axis of `x` along which a constant varies.
std::optional<int64_t> varying_axis(const Value& constant, const Value& x) {
  const Ints& dims = constant.constant->dims;
  const int64_t count = constant.constant->count();
  if (constant.rank() > x.rank() || count == 0 || count > kMostChannels) return std::nullopt;
  if (count == 1) return Affine::kUniform;
  const auto found = std::ranges::find(dims, count);
  const int64_t axis = x.rank() - (dims.end() - found);
  return found != dims.end() && x.shape()->at(axis) == count ? std::optional(axis) : std::nullopt;
}

bool is_fixed_batch_normalization(const Node& node) {
  const Value* x = node.input(0);
  if (node.outputs.size() != 1 || node.int_or("training_mode", 0) != 0 || node.int_or("spatial", 1) != 1 ||
      x->rank() < 2) {
    return false;
  }
  return std::ranges::all_of(std::span(node.inputs()).subspan(1), [&](const Value* input) {
    return input && input->constant && is_float(input->dtype()) && input->rank() == 1 && input->constant->count() > 0 &&
           input->shape()->front() == x->shape()->at(1);
  });
}

Affine batch_normalization_map(const Node& node) {
  Affine map{1, node.input(1)->constant->to_doubles(), node.input(2)->constant->to_doubles()};
  const Numbers mean = node.input(3)->constant->to_doubles();
  const Numbers variance = node.input(4)->constant->to_doubles();
  const double epsilon = node.float_or("epsilon", 1e-5F);
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    map.scale[channel] /= std::sqrt(variance[channel] + epsilon);
    map.shift[channel] -= mean[channel] * map.scale[channel];
  }
  return map;
}

Affine map_of(const Node& node) {
  if (node.op == Op::BatchNormalization) return batch_normalization_map(node);
  if (node.op == Op::Neg) return Affine::scaling(-1);
  const bool number_first = node.input(0)->constant != nullptr;
  const Value& constant = *node.input(number_first ? 0 : 1);
  Numbers numbers = constant.constant->to_doubles();
  for (double& number : numbers) {
    if (node.op == Op::Div) number = 1 / number;
    if (node.op == Op::Sub && !number_first) number = -number;
  }
  const int64_t axis = *varying_axis(constant, *node.input(number_first ? 1 : 0));
  if (node.op == Op::Mul || node.op == Op::Div) return {axis, numbers, Numbers(numbers.size())};
  return {axis, Numbers(numbers.size(), node.op == Op::Sub && number_first ? -1 : 1), numbers};
}

std::optional<Affine> composed(const Affine& first, const Affine& second) {
  const Affine& longer = first.is_uniform() ? second : first;
  if (!second.is_along(longer.axis)) return std::nullopt;
  Affine both = first.spread(longer.axis, std::ssize(longer.scale));
  const Affine then = second.spread(longer.axis, std::ssize(longer.scale));
  if (first.shifts() && second.shifts() &&
      !can_be_summed(largest_magnitude(first.shift) * largest_magnitude(second.scale),
                     largest_magnitude(second.shift))) {
    return std::nullopt;
  }
  for (size_t index = 0; index < both.scale.size(); ++index) {
    both.scale[index] *= then.scale[index];
    both.shift[index] = (both.shift[index] * then.scale[index]) + then.shift[index];
  }
  return both;
}

std::optional<AffineChain> chain_of(Node& start, const Options& options, bool forward) {
  AffineChain chain;
  for (Node* node = &start; node && node->graph == start.graph && chain.length < kLongestChain; ++chain.length) {
    Value* x = affine_input(*node);
    if (!x || node->kept || must_stay_recognisable(*node, options.aggressive)) break;
    const auto map = forward ? composed(chain.map, map_of(*node)) : composed(map_of(*node), chain.map);
    if (!map || !is_moderate(*map)) break;
    chain.map = *map;
    if (!forward || node == &start) chain.input = x;
    if (forward || node == &start) chain.output = node->output();
    node = forward ? node->output()->only_reader() : sole_producer(x);
  }
  return chain.length > 0 ? std::optional(chain) : std::nullopt;
}

Ints broadcast_dims(const Numbers& numbers, int64_t axis, int64_t rank) {
  Ints dims(numbers.size() == 1 ? 0 : rank - axis, 1);
  if (!dims.empty()) dims.front() = std::ssize(numbers);
  return dims;
}

Value* combined(Patch& patch, Op op, Value* wide, const Numbers& numbers, const Ints& dims) {
  const double neutral = op == Op::Mul ? 1 : 0;
  if (std::ranges::count(numbers, neutral) == std::ssize(numbers)) return wide;
  return patch.add(op, {wide, patch.constant(tensor_from_doubles(wide->dtype(), dims, numbers))});
}

}  // namespace

bool Affine::scales() const { return std::ranges::count(scale, 1.0) != std::ssize(scale); }
bool Affine::shifts() const { return std::ranges::count(shift, 0.0) != std::ssize(shift); }

Affine Affine::spread(int64_t wanted, int64_t size) const {
  return is_uniform() ? Affine{wanted, Numbers(size, scale.front()), Numbers(size, shift.front())} : *this;
}

double largest_magnitude(const Numbers& numbers) {
  double largest = 0;
  for (const double number : numbers) largest = std::isnan(number) ? HUGE_VAL : std::max(largest, std::abs(number));
  return largest;
}

bool can_be_summed(double first, double second) { return first <= 1024 && first <= 1024 * second; }

Value* affine_input(const Node& node) {
  const bool is_binary = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul || node.op == Op::Div;
  if (node.contradictory || (!is_binary && node.op != Op::Neg && node.op != Op::BatchNormalization)) return nullptr;
  const bool number_first = is_binary && node.op != Op::Div && node.input(0)->constant;
  Value* x = node.input(number_first ? 1 : 0);
  if (x->constant || !x->shape() || !is_float(x->dtype())) return nullptr;
  if (!is_binary) return node.op == Op::Neg || is_fixed_batch_normalization(node) ? x : nullptr;
  const Value* number = node.input(number_first ? 0 : 1);
  return number->constant && number->dtype() == x->dtype() && varying_axis(*number, *x) ? x : nullptr;
}

std::optional<AffineChain> chain_from(Node& first, const Options& options) { return chain_of(first, options, true); }
std::optional<AffineChain> chain_to(Node& last, const Options& options) { return chain_of(last, options, false); }

bool must_stay_exact(const Value* result) {
  constexpr int64_t kLongestShape = 8;
  if (result->type.contents ||
      (result->shape() && result->rank() <= 1 && provably_le(product(*result->shape()), kLongestShape))) {
    return true;
  }
  static constexpr auto kSteps = std::to_array({Op::Floor, Op::Ceil, Op::Round, Op::Mod, Op::Sign, Op::Equal, Op::Less,
                                                Op::LessOrEqual, Op::Greater, Op::GreaterOrEqual});
  std::vector<const Value*> later{result};
  for (size_t next = 0; next < std::min<size_t>(later.size(), 6); ++next) {
    for (const Use& use : later[next]->uses() | std::views::take(8)) {
      const Node& reader = *use.node;
      if (std::ranges::contains(kSteps, reader.op) || (reader.op == Op::Cast && !is_float(reader.output()->dtype())))
        return true;
      if (is_elementwise(reader.op) || is_view(reader)) later.push_back(reader.output());
    }
  }
  return false;
}

Value* narrowed(Patch& patch, Value* wide, DType dtype) {
  if (!wide->constant) return nullptr;
  constexpr int64_t kReadAtOnce = 8192;
  const Tensor& exact = *wide->constant;
  if (dtype == DType::Double || (dtype != DType::Float16 && exact.count() > kReadAtOnce))
    return patch.cast(wide, dtype);
  double largest = 0;
  for_each_element<float>(exact, 0, exact.count(), [&](double number) {
    largest = std::isnan(number) ? HUGE_VAL : std::max(largest, std::abs(number));
  });
  // Below 2^-14 float16 has fewer digits.
  const bool fits =
      dtype == DType::Float16 ? largest <= 65504 && (largest >= 0x1p-10 || largest == 0) : largest < 0x1p127;
  return fits ? patch.cast(wide, dtype) : nullptr;
}

Value* mapped_constant(Patch& patch, Value* constant, const Affine& map, int64_t rank) {
  if (!constant->constant || !is_moderate(map)) return nullptr;
  if (!map.scales() && !map.shifts()) return constant;
  const Ints dims = broadcast_dims(map.scale, map.axis, rank);
  Value* scaled = combined(patch, Op::Mul, patch.cast(constant, wide_type(constant->dtype())), map.scale, dims);
  return narrowed(patch, combined(patch, Op::Add, scaled, map.shift, dims), constant->dtype());
}

Value* scaled_within_groups(Patch& patch, Value* weight, const Numbers& factors, int64_t groups) {
  const Ints& dims = weight->constant->dims;
  if (factors.size() == 1 || groups == 1)
    return mapped_constant(patch, weight, {1, factors, Numbers(factors.size())}, weight->rank());
  if (groups <= 0 || dims[0] % groups != 0 || dims[1] * groups != std::ssize(factors)) return nullptr;
  const Ints by_group{groups, dims[0] / groups, dims[1],
                      weight->constant->count() / std::max<int64_t>(dims[0] * dims[1], 1)};
  Value* wide = patch.cast(patch.constant(reshaped(*weight->constant, by_group)), wide_type(weight->dtype()));
  Value* scaled = narrowed(patch, combined(patch, Op::Mul, wide, factors, {groups, 1, dims[1], 1}), weight->dtype());
  return scaled && scaled->constant ? patch.constant(reshaped(*scaled->constant, dims)) : nullptr;
}

Value* apply(Patch& patch, Value* x, const Affine& map, DType dtype, int64_t rank) {
  const auto with = [&](Op op, const Numbers& numbers) -> Value* {
    Value* wide =
        patch.constant(tensor_from_doubles(wide_type(dtype), broadcast_dims(numbers, map.axis, rank), numbers));
    Value* constant = x ? narrowed(patch, wide, dtype) : nullptr;
    return constant ? patch.add(op, {x, constant}) : nullptr;
  };
  if (!is_moderate(map)) return nullptr;
  if (map.scales()) x = with(Op::Mul, map.scale);
  return map.shifts() ? with(Op::Add, map.shift) : x;
}

}  // namespace onnxslim
