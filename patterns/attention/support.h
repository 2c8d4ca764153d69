#pragma once

#include "patterns/patch.h"

namespace onnxslim {

/// Whether the options and the opset let this operator be introduced. Rewrites that would hide its parts then wait.
bool may_introduce(const Patch& patch, Op op);

/// Patch::reshape, from before the view that made `x` if there is one. Null is accepted.
Value* view_as(Patch& patch, Value* x, const Shape& shape);

/// `x` with its last two axes swapped, from before the Transpose that made it if there is one.
Value* swap_last_axes(Patch& patch, Value* x);

/// The size of an axis as a list of one number.
Value* size_of(Patch& patch, Value* x, int64_t axis);

/// The `[B, H, T, D]` whose heads a `[B, H * G, T, D]` repeats G times each, or null.
Value* unrepeated_heads(Patch& patch, const Value* repeated);

}  // namespace onnxslim
