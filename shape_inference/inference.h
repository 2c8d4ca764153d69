#pragma once

#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

struct InferenceOptions {
  bool trust_dim_names = true;
  /// Without it, input dims and ranks count as unknown, and only element types and constants are inferred.
  bool use_input_shapes = true;
};

/// A node that cannot accept its inputs.
struct Contradiction {
  const Node* node = nullptr;
  std::string message;  // Names the node and the shapes.
};

/// Sets the type of every value from the graph's inputs and constants alone. Facts learnt by earlier calls stay in
/// force until Model::forget_inference.
std::vector<Contradiction> infer_model(Model& model, const InferenceOptions& options = {});

/// Sets the types of one node's outputs under the facts in force, and learns no new fact. The node may be staged.
/// Returns false if it contradicts its inputs. A node with subgraphs is left with the types that it has.
bool infer_node(Model& model, Node& node);

}  // namespace onnxslim
