#pragma once

#include <vector>

#include "patterns/patch.h"

namespace onnxslim {

/// Values that are, in order, the pieces of `whole` along an axis.
struct Lanes {
  Values pieces;
  Value* whole = nullptr;
  int64_t axis = 0;
  Ints sizes;
};

/// Does once, to the whole, what the graph does alike to each piece, and splits only what other nodes still read.
/// Returns the number of steps that the pieces had in common.
int64_t run_in_lockstep(Patch& patch, const Lanes& start);

}  // namespace onnxslim
