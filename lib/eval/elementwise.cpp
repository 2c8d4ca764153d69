#include <cmath>
#include <type_traits>

#include "lib/eval/kernels.h"
#include "lib/limits.h"
#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

/// Updates `count` elements in place. A unary one ignores `other`.
using Loop = void (*)(void* updated, const void* other, int64_t count);

template <typename T, typename Function>
void loop(void* __restrict updated, const void* __restrict other, int64_t count) {
  auto* left = static_cast<T*>(updated);
  for (int64_t index = 0; index < count; ++index) {
    if constexpr (std::is_invocable_v<Function, T>) {
      left[index] = static_cast<T>(Function()(left[index]));
    } else {
      left[index] = static_cast<T>(Function()(left[index], static_cast<const T*>(other)[index]));
    }
  }
}

template <typename T, typename Function>
Loop loop_of(Function /*function*/) {
  return loop<T, Function>;
}

template <typename T>
Loop shared_loop(Op op) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  // clang-format off
  switch (op) {
    case Op::Add: case Op::Sum: return loop_of<Wrapping>([](Wrapping a, Wrapping b) { return a + b; });
    case Op::Sub: return loop_of<Wrapping>([](Wrapping a, Wrapping b) { return a - b; });
    case Op::Mul: return loop_of<Wrapping>([](Wrapping a, Wrapping b) { return a * b; });
    case Op::Neg: return loop_of<Wrapping>([](Wrapping x) { return -x; });
    case Op::Div: return loop_of<T>([](T a, T b) { return a / b; });
    case Op::Abs: return loop_of<T>([](T x) { return std::abs(x); });
    case Op::Relu: return loop_of<T>([](T x) { return x < 0 ? 0 : x; });
    case Op::Sign: return loop_of<T>([](T x) { return x > 0 ? 1 : std::max<T>(std::floor(x), -1); });
    case Op::Min: return loop_of<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case Op::Max: return loop_of<T>([](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    case Op::Equal: return loop_of<T>([](T a, T b) { return a == b; });
    case Op::Less: return loop_of<T>([](T a, T b) { return a < b; });
    case Op::LessOrEqual: return loop_of<T>([](T a, T b) { return a <= b; });
    case Op::Greater: return loop_of<T>([](T a, T b) { return a > b; });
    case Op::GreaterOrEqual: return loop_of<T>([](T a, T b) { return a >= b; });
    default: return nullptr;
  }
  // clang-format on
}

template <typename T>
Loop float_loop(const Node& node) {
  // clang-format off
  switch (node.op) {
    case Op::Ceil: return loop_of<T>([](T x) { return std::ceil(x); });
    case Op::Cos: return loop_of<T>([](T x) { return std::cos(x); });
    case Op::Exp: return loop_of<T>([](T x) { return std::exp(x); });
    case Op::Floor: return loop_of<T>([](T x) { return std::floor(x); });
    case Op::IsNaN: return loop_of<T>([](T x) { return std::isnan(x); });
    case Op::Log: return loop_of<T>([](T x) { return std::log(x); });
    case Op::Mod: return node.int_or("fmod", 0) == 0 ? nullptr : loop_of<T>([](T a, T b) { return std::fmod(a, b); });
    case Op::Pow: return loop_of<T>([](T a, T b) { return b == 2 ? a * a : std::pow(a, b); });
    case Op::Reciprocal: return loop_of<T>([](T x) { return 1 / x; });
    case Op::Round: return loop_of<T>([](T x) { return std::nearbyint(x); });
    case Op::Sigmoid: return loop_of<T>([](T x) { return 1 / (1 + std::exp(-x)); });
    case Op::Sin: return loop_of<T>([](T x) { return std::sin(x); });
    case Op::Sqrt: return loop_of<T>([](T x) { return std::sqrt(x); });
    case Op::Tanh: return loop_of<T>([](T x) { return std::tanh(x); });
    default: return shared_loop<T>(node.op);
  }
  // clang-format on
}

int64_t modulo(int64_t a, int64_t b) {
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Loop integer_loop(const Node& node) {
  using T = int64_t;
  // clang-format off
  switch (node.op) {
    case Op::And: case Op::BitwiseAnd: return loop_of<T>([](T a, T b) { return a & b; });
    case Op::Or: case Op::BitwiseOr: return loop_of<T>([](T a, T b) { return a | b; });
    case Op::Xor: case Op::BitwiseXor: return loop_of<T>([](T a, T b) { return a ^ b; });
    case Op::Not: return loop_of<T>([](T x) { return x == 0; });
    case Op::Mod:
      if (node.int_or("fmod", 0) == 0) return loop_of<T>([](T a, T b) { return modulo(a, b); });
      return loop_of<T>([](T a, T b) { return a % b; });
    default: return shared_loop<T>(node.op);
  }
  // clang-format on
}

Loop loop_for(Op op, DType working) {
  if (working == DType::Int64) return shared_loop<int64_t>(op);
  return working == DType::Float ? shared_loop<float>(op) : shared_loop<double>(op);
}

Loop loop_for(const Node& node, DType working) {
  if (working == DType::Int64) return integer_loop(node);
  return working == DType::Float ? float_loop<float>(node) : float_loop<double>(node);
}

void require_all(const TensorPtr& tensor, const std::function<bool(double)>& test) {
  require(tensor->count() <= kMaxFoldWork);
  for_each_element<double>(*converted(tensor, DType::Double), 0, tensor->count(), [&](double x) { require(test(x)); });
}

TensorPtr cast(const TensorPtr& tensor, DType to) {
  if (is_float(tensor->dtype) && is_integer(to)) {  // Undefined for NaN and out of range.
    const double limit = std::ldexp(1.0, bit_width(to) - (is_unsigned(to) ? 0 : 1));
    const double floor = is_unsigned(to) ? -1 : -limit - 1;
    require_all(tensor, [=](double x) { return x > floor && x < limit; });
  }
  return converted(tensor, to);
}

/// Folds the operands from the left with `function`, or applies a unary one to the first.
TensorPtr mapped(Loop function, Tensors operands, DType working, const Ints& dims, bool unary) {
  for (TensorPtr& operand : operands) {
    operand = converted(operand, working);
    if (operand->dims != dims) operand = broadcast_to(settled(operand), dims);
  }
  return make_recipe(working, dims, operands, [=](int64_t first, int64_t count, std::byte* into) {
    read_elements(*operands.front(), first, count, into);
    if (unary) function(into, nullptr, count);
    for (const TensorPtr& operand : std::span(operands).subspan(1)) {
      function(into, read_buffer<std::byte>(*operand, first, count).get(), count);
    }
  });
}

TensorPtr integer_power(const Call& call) {
  require_all(call.input(1), [](double exponent) { return exponent >= 0; });
  const TensorPtr power = mapped(float_loop<double>(call.node), call.inputs(), DType::Double, call.dims, false);
  require_all(power, [](double x) { return std::abs(x) < 0x1p53; });
  return cast(power, call.dtype);
}

TensorPtr clip(const Call& call) {
  const ClipBounds bounds = required(clip_bounds(call.node));
  // An absent bound is the largest finite number, which differs from no bound for infinities alone.
  if (!bounds.low || !bounds.high) require_all(call.input(0), [](double x) { return !std::isinf(x); });
  const DType working = working_type(call.dtype);
  TensorPtr result = call.input(0);
  for (const auto& [op, bound] : {std::pair(Op::Max, bounds.low), std::pair(Op::Min, bounds.high)}) {
    if (!bound) continue;
    const Loop function = loop_for(op, working);
    result = mapped(function, {result, tensor_from_doubles(working, {}, {&*bound, 1})}, working, call.dims, false);
  }
  return converted(result, call.dtype);
}

/// Integer division traps on 0, and on the lowest number over -1.
void require_divisible(const Call& call) {
  bool negates = false;
  require_all(call.input(1), [&](double divisor) {
    negates = negates || divisor == -1;
    return divisor != 0;
  });
  const double lowest = -std::ldexp(1.0, bit_width(call.dtype) - 1);
  if (negates) require_all(call.input(0), [=](double x) { return x > lowest; });
}

}  // namespace

TensorPtr evaluate_elementwise(const Call& call) {
  const Op op = call.node.op;
  if (op == Op::Cast || op == Op::CastLike) return cast(call.input(0), call.dtype);
  if (!is_elementwise(op)) return nullptr;
  const DType dtype = call.input(0)->dtype;
  require(dtype != DType::UInt64);
  if (op == Op::Clip) return clip(call);
  const Tensors operands = call.inputs();
  if (op == Op::Pow && is_integer(dtype)) return integer_power(call);
  const DType working = working_type(dtype);
  const Loop function = loop_for(call.node, working);
  if (!function) return nullptr;
  const bool unary = info_of(op).kind == OpKind::Unary;
  const bool variadic = op == Op::Sum || op == Op::Min || op == Op::Max;
  require(variadic || operands.size() == (unary ? 1 : 2));
  require(op == Op::Pow || std::ranges::all_of(operands, [&](const TensorPtr& x) { return x->dtype == dtype; }));
  if (working == DType::Int64 && (op == Op::Div || op == Op::Mod)) require_divisible(call);
  return converted(mapped(function, operands, working, call.dims, unary), call.dtype);
}

}  // namespace onnxslim
