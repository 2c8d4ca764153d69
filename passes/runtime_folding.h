#pragma once

#include <span>
#include <vector>

#include "lib/ir/model.h"

// The second tier of folding: ONNX Runtime, for nodes on constants that evaluate() has no kernel for.
namespace onnxslim {

/// Whether the node's tensors are neither empty, on which some kernels crash, nor past the limits.
bool suits_runtime(const Node& node);

/// For each node, a tensor for each output that it has, or none at all if the runtime cannot compute it.
std::vector<std::vector<TensorPtr>> evaluate_in_runtime(const Model& model, std::span<Node* const> nodes);

}  // namespace onnxslim
