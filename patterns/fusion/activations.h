#pragma once

#include <optional>

#include "lib/ir/node.h"

// Each matcher takes the last node of a written-out activation.
namespace onnxslim {

struct GeluMatch {
  Value* x = nullptr;
  bool uses_tanh = false;
};
std::optional<GeluMatch> match_gelu(const Node& last);

/// `gated * HardSigmoid(x)`, written with a Clip.
struct HardSigmoidMatch {
  Value* x = nullptr;
  double alpha = 0;
  Value* gated = nullptr;  // Null if the hard sigmoid stands alone.
};
std::optional<HardSigmoidMatch> match_hard_sigmoid(const Node& last);

/// The `x` of `x * HardSigmoid(x)` with HardSwish's slope, or null.
Value* match_hard_swish(const Node& last);
/// The `x` of `x * Tanh(Softplus(x))`, or null.
Value* match_mish(const Node& last);

}  // namespace onnxslim
