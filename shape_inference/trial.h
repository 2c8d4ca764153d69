#pragma once

#include <span>

#include "lib/ir/model.h"

namespace onnxslim {

/// Infers `nodes`, an If and some nodes after it, as if it took each branch in turn. Where just one branch leads to a
/// contradiction, the If gets the constant condition that selects the other, and the result is true.
/// The facts of the nodes' graph, which has no contradiction, must be in force.
bool decide_by_trial(Model& model, std::span<Node* const> nodes);

}  // namespace onnxslim
