#pragma once

#include <optional>

#include "patterns/patch.h"

// What is known of the elements of a tensor whose size may be dynamic.
namespace onnxslim {

/// Both ranks are known, and the dims are proved equal.
inline bool have_same_shape(const Value* a, const Value* b) {
  return a->shape() && b->shape() && *a->shape() == *b->shape();
}

/// Whether broadcasting `small` against `large` gives the shape of `large`.
bool broadcasts_into(const Value* small, const Value* large);

/// The number that every element has, by inference or because the value only rearranges a uniform constant.
std::optional<double> fill_of(const Value* value);

/// Whether the elements are 0, 1, 2 and so on in row-major order, whatever the shape.
bool is_ramp(const Value* value);

/// A list with the shape of `value`: a constant, the one that it was expanded to, or a new Shape node.
Value* shape_list_of(Patch& patch, Value* value);

/// Whether `x` has the dims of `wider` but for leading ones.
bool lacks_only_leading_ones(const Value* x, const Value* wider);

/// Gives a staged value the type of the one that it equals by an identity. Inference cannot see that two ways of
/// clamping a dynamic size agree.
Value* typed_like(Value* staged, const Value* equal);

/// Replaces each output of `old` that is there.
Verdict replace_outputs(Patch& patch, const Node& old, const Values& replacements);

}  // namespace onnxslim
