#pragma once

#include <optional>

#include "patterns/patch.h"

// The one table of how operators' axes map, for moving a view or a Transpose across them:
// node(T(x, perm)) = T(moved node(x), result perm).
namespace onnxslim {

/// A Reduce operator, ArgMax or ArgMin.
bool reduces(const Node& node);

/// Whether the input is data, laid out like the result, rather than a parameter.
bool is_data_input(const Node& node, size_t index);

/// Whether the operator treats each row, along the last axis of its first input, on its own and alike.
bool works_on_rows(const Node& node);

/// How many leading axes of its first input the operator treats as a batch, whatever their shape. 0 if none.
int64_t batch_axes(const Node& node, int opset);

/// Stages the node on inputs that have `added` more batch axes, which may be negative.
Values add_rebatched(Patch& patch, const Node& node, Values inputs, int64_t added);

/// Nothing if the operator cannot work on data in the other order.
std::optional<Ints> result_perm(const Node& node, const Ints& perm, int opset);

/// Stages the moved node. `inputs` are the node's own, with the data untransposed.
Values add_moved(Patch& patch, const Node& node, Values inputs, const Ints& perm);

}  // namespace onnxslim
