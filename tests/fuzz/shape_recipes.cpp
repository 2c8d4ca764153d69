// Arithmetic on dims as exporters write it, and the operators that take its results.

#include <cmath>

#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

/// An int64 of rank 0 or 1 with one element, and its value in the trial's first run.
struct Term {
  Var var;
  int64_t value = 0;
};

Var cast(Sketch& s, const Var& x, DType to) { return s.op("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }

Var as_list(Sketch& s, const Term& term) {
  return s.holding(term.var.rank() == 1 ? term.var : s.op("Unsqueeze", {term.var}, {{"axes", Ints{0}}}), {term.value});
}

Var as_scalar(Sketch& s, const Term& term) {
  return s.holding(term.var.rank() == 0 ? term.var : s.op("Squeeze", {term.var}, {{"axes", Ints{0}}}), {term.value});
}

Term number(Sketch& s, int64_t value) { return {s.random.percent(50) ? s.index(value) : s.ints({value}), value}; }

Term dim(Sketch& s, const Var& x, int64_t axis) {
  const int64_t size = x.dims[axis];
  if (s.opset >= 15 && s.random.percent(25))
    return {s.op("Shape", {x}, {{"start", s.spelled(axis, x.rank())}, {"end", axis + 1}}), size};
  const Var shape = s.op("Shape", {x});
  if (s.random.percent(25)) return {s.op("Slice", {shape}, {{"starts", Ints{axis}}, {"ends", Ints{axis + 1}}}), size};
  return {s.op("Gather", {shape, number(s, s.spelled(axis, x.rank())).var}), size};
}

Term through_float(Sketch& s, const Term& a) {
  const float factor = s.random.one_of({0.5F, 2.0F, 1.5F, 0.1F, 3.0F, -0.5F});
  const bool divides = s.random.percent(50);
  Var real = s.op(divides ? "Div" : "Mul", {cast(s, a.var, DType::Float), s.filled(DType::Float, {}, factor)});
  float value = divides ? static_cast<float>(a.value) / factor : static_cast<float>(a.value) * factor;
  if (const int rounding = s.random.below(3); rounding > 0) {
    real = s.op(rounding == 1 ? "Floor" : "Ceil", {real});
    value = rounding == 1 ? std::floor(value) : std::ceil(value);
  }
  return {cast(s, real, DType::Int64), static_cast<int64_t>(value)};
}

Term expression(Sketch& s, const Var& x, int depth) {
  if (depth == 0 || s.random.percent(15)) {
    const Var source = s.random.percent(75) ? x : s.recent();
    if (s.random.percent(8)) return {s.op("Size", {source}), product(source.dims)};
    return dim(s, source, s.random.below(source.rank()));
  }
  const Term a = expression(s, x, depth - 1);
  if (s.random.percent(12)) return through_float(s, a);
  if (s.random.percent(5))
    return {cast(s, cast(s, a.var, s.random.one_of({DType::Int32, DType::Int8, DType::UInt8})), DType::Int64), a.value};
  if (s.random.percent(8))
    return s.random.percent(50) ? Term{s.op("Neg", {a.var}), -a.value} : Term{s.op("Abs", {a.var}), std::abs(a.value)};
  const int op = s.random.below(9);
  if (op < 3) {
    const Term b = number(s, s.random.one_of({1, 2, 2, 3, 4, -2}));
    const int64_t rest = a.value % b.value;
    if (op < 2) return {s.op("Div", {a.var, b.var}), a.value / b.value};
    if (s.random.percent(25)) return {s.op("Mod", {a.var, b.var}, {{"fmod", 1}}), rest};
    return {s.op("Mod", {a.var, b.var}), (rest + b.value) % b.value};
  }
  const Term b = s.random.percent(60) ? number(s, s.random.between(-2, 6)) : expression(s, x, depth - 1);
  switch (op) {
    case 3:
      return {s.op("Add", {a.var, b.var}), a.value + b.value};
    case 4:
      return {s.op("Sub", {a.var, b.var}), a.value - b.value};
    case 5:
      return {s.op("Mul", {a.var, b.var}), a.value * b.value};
    case 6:
      return {s.op("Min", {a.var, b.var}), std::min(a.value, b.value)};
    case 7:
      return {s.op("Max", {a.var, b.var}), std::max(a.value, b.value)};
    default: {
      const bool less = s.random.percent(50);
      const Term c = number(s, s.random.below(4));
      return {s.op("Where", {s.op(less ? "Less" : "Equal", {a.var, b.var}), c.var, a.var}),
              (less ? a.value < b.value : a.value == b.value) ? c.value : a.value};
    }
  }
}

Term any_term(Sketch& s, const Var& x) { return expression(s, x, s.random.below(3)); }

/// Says `size` in terms of the dims of x, where it can.
Term term_for(Sketch& s, const Var& x, int64_t size) {
  if (!looks_dynamic(size) && s.random.percent(65)) return number(s, size);
  const Ints axes = s.random.permutation(x.rank());
  for (const int64_t axis : axes) {
    if (x.dims[axis] == size) return dim(s, x, axis);
  }
  for (const int64_t axis : axes) {
    const int64_t have = x.dims[axis];
    if (have <= 1 || size <= 1 || (looks_dynamic(size) && !looks_dynamic(have))) continue;
    if (size % have == 0) return {s.op("Mul", {dim(s, x, axis).var, term_for(s, x, size / have).var}), size};
    if (have % size == 0) return {s.op("Div", {dim(s, x, axis).var, number(s, have / size).var}), size};
  }
  return number(s, size);
}

Var joined(Sketch& s, const std::vector<Term>& terms) {
  std::vector<Var> parts;
  Ints values;
  for (const Term& term : terms) {
    parts.push_back(as_list(s, term));
    values.push_back(term.value);
  }
  return s.holding(s.op("Concat", parts, {{"axis", 0}}), values);
}

Var target(Sketch& s, const Var& x, const Ints& dims) {
  if (dims == x.dims && s.random.percent(50)) return s.holding(s.op("Shape", {x}), dims);
  std::vector<Term> terms;
  for (const int64_t size : dims) terms.push_back(term_for(s, x, size));
  return joined(s, terms);
}

Var reshape(Sketch& s, const Var& x) {
  Ints dims = regrouped(s.random, x.dims);
  if (s.random.percent(35)) s.random.pick(dims) = -1;
  return s.op("Reshape", {x, target(s, s.random.percent(75) ? x : s.recent(), dims)},
              {{"allowzero", s.random.one_of({0, 0, 1})}});
}

Var expand(Sketch& s, const Var& x) {
  Ints dims = x.dims;
  for (int64_t& size : dims)
    size = size == 1 ? s.random.one_of<int64_t>({1, 2, kSizeOfN}) : s.random.one_of<int64_t>({size, size, -1});
  Var shape = target(s, s.recent(), dims);
  std::ranges::replace(dims, -1, 1);
  const Var kept = s.op("Equal", {shape, s.index(-1)});  // PyTorch's spelling of expand(-1).
  shape = s.op("Where", {kept, s.ints(Ints(dims.size(), 1)), shape});
  return s.op("Expand", {x, s.holding(shape, dims)});
}

Var slice(Sketch& s, const Var& x) {
  const int64_t axis = s.random.below(x.rank());
  const auto bound = [&](int64_t usual) {
    return as_list(s, s.random.percent(50) ? number(s, usual) : any_term(s, x));
  };
  return s.op("Slice", {x},
              {{"starts", bound(0)},
               {"ends", bound(1 << 30)},
               {"axes", Ints{axis}},
               {"steps", Ints{s.random.one_of({1, 1, 1, 2, -1})}}});
}

Var pad(Sketch& s, const Var& x) {
  std::vector<Term> amounts(2 * x.rank(), number(s, 0));
  s.random.pick(amounts) = any_term(s, x);
  return s.op("Pad", {x}, {{"pads", joined(s, amounts)}});
}

Var tile(Sketch& s, const Var& x) {
  std::vector<Term> repeats(x.rank(), number(s, 1));
  s.random.pick(repeats) = any_term(s, x);
  return s.op("Tile", {x, joined(s, repeats)});
}

Var fill(Sketch& s, const Var& x) {
  const Var y = s.op("ConstantOfShape", {target(s, x, x.dims)},
                     {{"value", make_tensor(x.dtype, {1}, {s.random.one_of({0.0, 1.0, 2.0})})}});
  return s.random.percent(30) ? y : s.op(s.random.one_of({"Add", "Mul"}), {s.operand(x.dtype, x.dims), y});
}

/// Positions along an axis, as indices or in a mask.
Var positions(Sketch& s, const Var& x) {
  const int64_t axis = s.random.below(x.rank());
  const Term start = s.random.percent(75) ? number(s, 0) : any_term(s, x);
  const Term end = s.random.percent(70) ? dim(s, x, axis) : any_term(s, x);
  Var range = s.op("Range", {as_scalar(s, start), as_scalar(s, end), s.index(s.random.one_of({1, 1, 1, 1, 2, -1}))});
  if (s.random.percent(40)) return s.op("Gather", {x, range}, {{"axis", axis}});
  if (s.random.percent(25)) return range;
  const Var other = s.random.percent(50) ? s.op("Unsqueeze", {range}, {{"axes", Ints{1}}})
                                         : (s.random.percent(50) ? any_term(s, x) : number(s, 0)).var;
  return s.op(s.random.one_of({"Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}), {range, other});
}

Var resize(Sketch& s, const Var& x) {
  require(s.opset >= 13);
  Ints dims = x.dims;
  s.random.pick(dims) *= s.random.between(1, 2);
  return s.op("Resize", {x}, {{"sizes", target(s, x, dims)}});
}

Var as_result(Sketch& s, const Var& x) {
  if (s.random.percent(40)) return s.op("Shape", {x});
  const Term term = expression(s, x, 3);
  return s.random.percent(50) ? term.var : s.op("Mul", {x, cast(s, term.var, x.dtype)});
}

}  // namespace

Var shape_condition(Sketch& s, const Var& x) {
  return s.op(s.random.one_of({"Equal", "Less", "Greater"}), {any_term(s, x).var, s.index(s.random.between(-1, 5))});
}

Recipes shape_recipes() {
  return {reshape, reshape, reshape, reshape,   expand, slice,     slice,
          pad,     tile,    fill,    positions, resize, as_result, as_result};
}

}  // namespace onnxslim::fuzz
