#pragma once

#include <optional>

#include "lib/ir/node.h"

// Each matcher takes the last node of a written-out normalization.
namespace onnxslim {

struct NormalizationMatch {
  Value* x = nullptr;
  Ints axes;
  bool centred = false;  // Layer normalization; otherwise RMS.
  double epsilon = 0;
  Value* scale = nullptr;  // Null if there is none.
  Value* bias = nullptr;   // Null if there is none; RMS has none.

  bool is_on_last_axes() const { return axes.front() + std::ssize(axes) == x->rank(); }
  Op op() const { return centred ? Op::LayerNormalization : Op::RMSNormalization; }
};
std::optional<NormalizationMatch> match_normalization(const Node& last);

/// An InstanceNormalization of groups of channels, between Reshapes, with a scale and a bias for each channel.
struct GroupNormalizationMatch {
  Value* x = nullptr;
  const Node* instances = nullptr;
  int64_t groups = 0;
  Value* scale = nullptr;
  Value* bias = nullptr;
};
std::optional<GroupNormalizationMatch> match_group_normalization(const Node& last);

}  // namespace onnxslim
