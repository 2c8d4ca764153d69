#pragma once

#include "patterns/affine/affine.h"

namespace onnxslim {

/// `map(x)`, made by changing constants in the nodes that compute x, which has one use. Null if that cannot be done.
/// The only node that it may add is the bias of a MatMul that has none.
Value* absorb(Patch& patch, Value* x, const Affine& map);

/// Whether absorb() has a chance at all. Reads no constant.
bool may_absorb(const Value* x);

/// The node's result under the map, if its own weights can take that. Null otherwise.
Value* absorb_into_weights(Patch& patch, const Node& node, const Affine& map);

}  // namespace onnxslim
