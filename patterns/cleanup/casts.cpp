#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// Whether every element of `x` is also a value of `dtype`, by its type or by its bounds.
bool fits_exactly(const Value& x, DType dtype) {
  if (holds_exactly(dtype, x.dtype())) return true;
  if (!is_integer(x.dtype())) return false;
  const auto lies_within = [&](int64_t low, int64_t high) {
    return provably_le(low, x.type.low) && provably_le(x.type.high, high);
  };
  return lies_within(0, 1) || (lies_within(INT16_MIN, INT16_MAX) && holds_exactly(dtype, DType::Int16)) ||
         (lies_within(INT32_MIN, INT32_MAX) && holds_exactly(dtype, DType::Int32));
}

Verdict remove_idle_cast(Node& root, Patch& patch) {
  const DType to = root.output()->dtype();
  if (to == DType::Undefined || root.input(0)->dtype() != to) return refuse("it may change the type");
  return patch.replace_root(root.input(0));
}

Verdict respell_cast_like(Node& root, Patch& patch) {
  const DType to = root.output()->dtype();
  if (to == DType::Undefined) return refuse("the type is unknown");
  Attributes attributes = root.attributes;
  set_attribute(attributes, "to", static_cast<int64_t>(to));
  return patch.replace_root(patch.add(Op::Cast, {root.input(0)}, attributes));
}

Verdict merge_casts(Node& root, Patch& patch) {
  const Node* first = made_by(root.input(0), Op::Cast);
  if (!first) return refuse("it does not read a Cast");
  Value* x = first->input(0);
  const DType middle = first->output()->dtype();
  const DType to = root.output()->dtype();
  if (!is_numeric(x->dtype()) || !is_numeric(middle) || !is_numeric(to)) return refuse("a type is no plain number");
  const bool through_float = is_integer(x->dtype()) && is_float(middle);
  const bool keeps_zeros_apart = through_float && to == DType::Bool;
  if (!fits_exactly(*x, middle) && !keeps_zeros_apart) return refuse("the first Cast may lose something");
  // Out of range, integers wrap and floats do not.
  if (through_float && is_integer(to) && !fits_exactly(*x, to)) return refuse("the second Cast may overflow");
  if (const Node* earlier = made_by(x, Op::Cast);
      earlier && to == DType::Bool && !fits_exactly(*earlier->input(0), x->dtype())) {
    return refuse("ONNX Runtime would skip the lossy Cast before a Cast to bool");
  }
  return patch.replace_root(patch.cast(x, to));
}

}  // namespace

Patterns cast_patterns() {
  return {
      {"IdleCast", {Op::Cast, Op::CastLike}, remove_idle_cast, "Cast(x) = x to the type that x has"},
      {"CastLike", {Op::CastLike}, respell_cast_like, "CastLike(x, y) = Cast(x) to the type of y"},
      {"CastChain", {Op::Cast}, merge_casts, "Cast(Cast(x)) = Cast(x) where the first loses nothing"},
  };
}

}  // namespace onnxslim
