#pragma once

#include <optional>
#include <vector>

#include "lib/ir/node.h"

namespace onnxslim {

/// Computes a node whose inputs are all constants and whose outputs have static inferred types, in native code.
/// A large result is a recipe that reads nothing until it is read. Gives nothing if there is no kernel for the node,
/// or if the node would fail at run time.
std::optional<std::vector<TensorPtr>> evaluate(const Node& node);

}  // namespace onnxslim
