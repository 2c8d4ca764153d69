#pragma once

#include "patterns/patch.h"

// Attention and RotaryEmbedding cut `[B, S, H * D]` into heads themselves, so the layout operators around them can go.
namespace onnxslim {

/// Turns the inputs and attributes of an Attention on heads into those of one on tokens, if layout operators are all
/// that it takes.
bool take_by_token(Patch& patch, Values& inputs, Attributes& attributes);

/// The only reader of `[B, H, S, D]`, if it puts the tokens before the heads. Null otherwise.
const Node* token_transpose_of(const Value* heads);

/// Replaces `[B, H, S, D]` by the same numbers given as `[B, S, H * D]`.
Verdict replace_heads(Patch& patch, Value* heads, Value* by_token);

/// With 0 for NaN.
Value* without_nan(Patch& patch, Value* x);

}  // namespace onnxslim
