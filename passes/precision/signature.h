#pragma once

#include <optional>
#include <vector>

#include "lib/ir/node.h"

namespace onnxslim {

/// The inputs and outputs of a node that change type together.
struct RetypedSlots {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

/// Those of type `from` that the operator's schema also allows to be `to`. Gives nothing if it is not known how to
/// make the node's outputs follow.
std::optional<RetypedSlots> retyped_slots(const Node& node, int opset, DType from, DType to);

/// Changes the attribute, if there is one, that states the type of the node's output.
void retype_attributes(Node& node, DType to);

}  // namespace onnxslim
