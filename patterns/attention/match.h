#pragma once

#include <optional>
#include <vector>

#include "lib/ir/node.h"

namespace onnxslim {

/// A node that the scores pass through between the two products of an attention.
struct ScoreStep {
  const Node* node = nullptr;
  size_t input = 0;  // The one that carries the scores.
};

/// `Softmax(query @ key, scaled and masked) @ value`, written out.
struct AttentionMatch {
  const Node* scores = nullptr;  // The MatMul of the query and the transposed key.
  /// In order: scalings, added biases, masking Wheres, views, Casts, the Softmax, and a Where that zeroes NaN.
  std::vector<ScoreStep> steps;
  bool zeroes_nan = false;
};

/// Whether the node is `Where(IsNaN(x), 0, x)`.
bool zeroes_nan(const Node& node);

/// Takes the MatMul with the values.
std::optional<AttentionMatch> match_attention(const Node& last);

/// Whether the node is a step or a product of some attention.
bool is_inside_attention(const Node& node);

/// Whether the node is the MatMul of the query and the key in some attention.
bool makes_attention_scores(const Node& node);

}  // namespace onnxslim
