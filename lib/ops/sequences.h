#pragma once

#include <optional>
#include <vector>

#include "lib/ops/parameters.h"

namespace onnxslim {

/// The place, counted from 0, that a SequenceAt, SequenceInsert or SequenceErase names in a sequence of this length.
std::optional<int64_t> sequence_position(const Node& node, size_t length);

/// The size of each piece of a SplitToSequence, if their number is known and modest.
std::optional<std::vector<Dim>> sequence_split_sizes(const Node& node);

/// The slice that a SequenceAt takes of the tensor that a SplitToSequence has cut into chunks of one constant size.
std::optional<SliceAxis> sequence_chunk(const Node& at);

}  // namespace onnxslim
