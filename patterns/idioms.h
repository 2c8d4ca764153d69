#pragma once

#include <cstdint>
#include <vector>

#include "lib/ir/model.h"

// Written-out operators that later tools, and ONNX Runtime's own fusions, look for node by node.
namespace onnxslim {

enum class Idiom : uint8_t {
  None,
  Activation,     // Gelu, hard-sigmoid, hard-swish.
  Normalization,  // Layer, RMS or group normalization, with its scale and bias.
  Attention,      // From the scaling of Q and K to the product with V.
  AttentionMask,  // BERT's `(1 - Unsqueeze(Unsqueeze(mask))) * lowest`.
};

/// The idiom that the node is a part of. It searches a few dozen nodes, so ask it last.
Idiom idiom_of(const Node& node);

/// Whether a rewrite must leave the node as it is. `--aggressive` gives up attention, but no other idiom, since
/// breaking those makes ONNX Runtime slower.
bool must_stay_recognisable(const Node& node, bool aggressive);

struct OpsetAdvice {
  int opset = 0;              // The lowest that has all of `operators`.
  std::vector<Op> operators;  // Empty if `--opset` would fuse nothing.
};

/// The operators that an inferred model spells out and `--opset` would fuse.
OpsetAdvice advise_opset(const Model& model);

}  // namespace onnxslim
