#pragma once

#include <unordered_map>
#include <vector>

#include "shape_inference/inference.h"

namespace onnxslim {

/// One inference of a whole model. Rules reach it through their Context.
class Inference {
 public:
  explicit Inference(Model& model) : model_(model) {}

  /// Walks the graph once, in its own scope of facts, and returns the types of its outputs.
  std::vector<Type> infer_graph(Graph& graph, const std::vector<Type>& inputs);
  /// Walks some nodes of one graph, in the scope that is open. False if one contradicts its inputs.
  bool infer_nodes(std::span<Node* const> nodes);
  /// Those of the latest walk of each graph, in the order of the nodes.
  std::vector<Contradiction> contradictions() const;

 private:
  Model& model_;
  std::unordered_map<const Node*, std::string> messages_;
};

}  // namespace onnxslim
