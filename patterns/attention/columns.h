#pragma once

#include <optional>

#include "lib/ir/node.h"

namespace onnxslim {

/// Heads `[B, H, S, D]` that are some columns of a value with a row for each token.
struct Columns {
  Value* source = nullptr;
  Shape tokens;  // B, S and the source's width.
  bool sequence_first = false;
  int64_t first = 0;
  int64_t count = 0;

  bool shares_source_with(const Columns& other) const {
    return source == other.source && tokens == other.tokens && sequence_first == other.sequence_first;
  }
  /// The source's axes in the order in which it stores them.
  Shape stored_shape() const { return sequence_first ? Shape{tokens[1], tokens[0], tokens[2]} : tokens; }
};

/// From as far back as layout operators lead.
std::optional<Columns> columns_of(Value* heads);

}  // namespace onnxslim
