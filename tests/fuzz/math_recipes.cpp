// Elementwise operators, casts and reductions.

#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

/// Dims that broadcast with `dims`, and now and then widen them.
Ints compatible(Random& random, Ints dims) {
  if (random.percent(30)) return random.percent(70) ? Ints{} : Ints{1};
  if (random.percent(35)) return dims;
  for (int64_t& size : dims) size = random.percent(55) ? 1 : (size == 1 ? random.one_of({1, 1, 2}) : size);
  dims.erase(dims.begin(), dims.begin() + random.between(0, std::ssize(dims) / 2));
  if (random.percent(6)) dims.insert(dims.begin(), 2, 1);
  return dims;
}

Var partner(Sketch& s, const Var& x) {
  Ints dims = compatible(s.random, x.dims);
  if (s.random.percent(35)) return s.operand(x.dtype, dims);
  if (s.random.percent(90)) std::ranges::replace_if(dims, looks_dynamic, 1);
  if (s.random.percent(50)) return s.weights(x.dtype, dims);
  return s.filled(
      x.dtype, dims,
      x.dtype == DType::Bool ? s.random.below(2) : s.random.one_of<double>({0, 0, 1, 1, -1, 0.5, 2, 3, 6, 1.01}));
}

Var with_partner(Sketch& s, const std::string& op, const Var& x) {
  const Var y = partner(s, x);
  return s.random.percent(30) ? s.op(op, {y, x}) : s.op(op, {x, y});
}

Var unary(Sketch& s, const Var& x) {
  if (x.dtype == DType::Bool) return s.op("Not", {x});
  if (!is_float(x.dtype) || s.random.percent(55)) {
    return s.op(s.random.one_of({"Relu", "Relu", "Neg", "Neg", "Abs", "Sign", "Identity", "BitwiseNot"}), {x});
  }
  if (s.random.percent(15)) {
    const Var positive = s.op("Add", {s.op("Abs", {x}), s.filled(x.dtype, {}, 0.5)});
    return s.op(s.random.one_of({"Sqrt", "Log", "Reciprocal"}), {positive});
  }
  return s.op(s.random.one_of({"Sigmoid",  "Tanh",     "Erf", "Exp",  "Floor",     "Ceil",        "Round",
                               "Softplus", "Softsign", "Elu", "Selu", "LeakyRelu", "HardSigmoid", "HardSwish",
                               "Gelu",     "Mish",     "Sin", "Cos",  "Dropout",   "Reciprocal"}),
              {x});
}

Var binary(Sketch& s, const Var& x) {
  if (x.dtype == DType::Bool) return with_partner(s, s.random.one_of({"And", "Or", "Xor", "Equal"}), x);
  if (s.random.percent(85)) return with_partner(s, s.random.one_of({"Add", "Add", "Mul", "Mul", "Sub"}), x);
  return with_partner(s, s.random.one_of({"Min", "Max", "Min", "Max", "Sum", "Mean", "PRelu"}), x);
}

Var divide(Sketch& s, const Var& x) {
  if (is_float(x.dtype) && s.random.percent(30)) return with_partner(s, "Div", x);
  const Var y = s.filled(x.dtype, compatible(s.random, Ints(x.rank(), 1)), s.random.one_of({1, 2, 2, 3, -1, -2}));
  if (s.random.percent(15)) return s.op("Mod", {x, y}, {{"fmod", is_float(x.dtype) ? 1 : s.random.below(2)}});
  return s.op(s.random.one_of({"Div", "Div", "Pow"}), {x, y});
}

Var clip(Sketch& s, const Var& x) {
  std::vector<Parameter> bounds;
  if (s.random.percent(75)) bounds.push_back({"min", s.random.one_of({0.0, 0.0, -1.0, 1.0, 2.0})});
  if (s.random.percent(75)) bounds.push_back({"max", s.random.one_of({6.0, 1.0, 0.0, -1.0})});
  return s.op("Clip", {x}, bounds);
}

Var select(Sketch& s, const Var& x) {
  Var condition =
      s.random.percent(70)
          ? with_partner(s, s.random.one_of({"Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"}), x)
          : partner(s, {"", DType::Bool, x.dims});
  if (s.random.percent(30)) condition = s.op("Not", {condition});
  if (s.random.percent(20)) return condition;
  const Var y = partner(s, x);
  return s.random.percent(50) ? s.op("Where", {condition, x, y}) : s.op("Where", {condition, y, x});
}

Var cast(Sketch& s, const Var& x) {
  const auto to = [&](const Var& from, DType dtype) {
    // C++ leaves the conversion of a negative float to an unsigned type undefined.
    const Var safe = is_float(from.dtype) && is_unsigned(dtype) ? s.op("Abs", {from}) : from;
    if (s.random.percent(15)) return s.op("CastLike", {safe, s.operand(dtype, {1})});
    return s.op("Cast", {safe}, {{"to", static_cast<int64_t>(dtype)}});
  };
  const Var y = to(x, random_dtype(s.random));
  return s.random.percent(60) ? to(y, s.random.percent(70) ? x.dtype : random_dtype(s.random)) : y;
}

Var reduce(Sketch& s, const Var& x) {
  const std::string op =
      s.random.one_of({"ReduceSum", "ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd",
                       "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"});
  const Parameter keep{"keepdims", s.random.below(2)};
  if (s.random.percent(12)) return s.op(op, {x}, {keep, {"noop_with_empty_axes", s.random.below(2)}});
  Ints axes = s.random.permutation(x.rank());
  axes.resize(s.random.between(1, std::min<int64_t>(2, x.rank())));
  for (int64_t& axis : axes) axis = s.spelled(axis, x.rank());
  const Var y = s.op(op, {x}, {keep, {"axes", axes}});
  return s.random.percent(20) ? s.op("Unsqueeze", {y}, {{"axes", axes}}) : y;
}

Var along_axis(Sketch& s, const Var& x) {
  const int64_t axis = s.spelled(s.random.below(x.rank()), x.rank());
  switch (s.random.below(6)) {
    case 0:
      return s.op(s.random.one_of({"ArgMax", "ArgMin"}), {x},
                  {{"axis", axis}, {"keepdims", s.random.below(2)}, {"select_last_index", s.random.below(2)}});
    case 1:
      return s.op("CumSum", {x, s.index(axis)}, {{"reverse", s.random.below(2)}, {"exclusive", s.random.below(2)}});
    case 2:
      return s.ops(2, "TopK", {x}, {{"axis", axis}, {"k", 1}}).front();
    default:
      return s.op(s.random.one_of({"Softmax", "Softmax", "LogSoftmax", "Hardmax"}), {x}, {{"axis", axis}});
  }
}

Var quantize(Sketch& s, const Var& x) {
  const bool per_axis = s.opset >= 13 && x.rank() > 0 && s.random.percent(30);
  const int64_t axis = per_axis ? s.random.below(x.rank()) : 1;
  const Ints dims = per_axis ? Ints{x.dims[axis]} : Ints{};
  const Var scale = s.filled(x.dtype, dims, s.random.one_of({0.0625, 0.3, 0.017}));
  const Var zero = s.filled(s.random.one_of({DType::Int8, DType::UInt8}), dims, s.random.one_of({0, 0, 100}));
  const bool is_weight = s.random.percent(25);
  const Var levels =
      is_weight ? s.weights(zero.dtype, x.dims) : s.op("QuantizeLinear", {x, scale, zero}, {{"axis", axis}});
  const Var y = s.op("DequantizeLinear", {levels, scale, zero}, {{"axis", axis}});
  return is_weight ? s.op("Add", {x, y}) : y;
}

/// A constant to go on from, which gives folding something to do.
Var constant(Sketch& s, const Var& x) { return s.weights(x.dtype, x.dims); }

}  // namespace

DType random_dtype(Random& random) {
  using enum DType;
  if (random.percent(55)) return Float;
  if (random.percent(75)) return random.one_of({Double, Float16, Float16, Int64, Int64, Int32, Bool});
  return random.one_of({Int8, UInt8, Int16, UInt16, UInt32, UInt64, BFloat16});
}

Recipes math_recipes() {
  return {unary, unary,  unary, binary, binary, binary,     binary,   binary,  divide,
          clip,  select, cast,  reduce, reduce, along_axis, quantize, constant};
}

}  // namespace onnxslim::fuzz
