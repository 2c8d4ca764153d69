#pragma once

#include <vector>

#include "tests/fuzz/trial.h"

// Small edits that turn a graph into a near miss of whatever pattern it matched. Many leave it invalid, which the
// runtime finds out. Each may throw DeadEnd.
namespace onnxslim::fuzz {

inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 25;  // That the bundled ONNX Runtime runs.

using Mutation = void (*)(Trial& trial, Random& random);
using Mutations = std::vector<Mutation>;

/// Of attributes, constants, dims, element types and the opset.
Mutations value_mutations();
/// Of which nodes there are and what reads what.
Mutations wiring_mutations();

void set_opset(onnx::ModelProto& model, int opset);

/// Move all nodes into both branches of an If, or into a local function.
void wrap_in_branches(Trial& trial, Random& random);
void wrap_in_function(Trial& trial, Random& random);

}  // namespace onnxslim::fuzz
