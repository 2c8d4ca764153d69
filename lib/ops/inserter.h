#pragma once

#include <utility>

#include "lib/ir/model.h"
#include "lib/ops/builder.h"

namespace onnxslim {

/// Adds nodes straight into a graph, at one position. It infers nothing.
class Inserter : public Builder {
 public:
  Inserter(Graph& graph, uint32_t position, int opset) : Builder(opset), graph_(graph), position_(position) {}
  Inserter(Graph& graph, uint32_t position) : Inserter(graph, position, graph.model->opset()) {}
  /// At the end.
  explicit Inserter(Graph& graph) : Inserter(graph, graph.output_node->position) {}

  Values add_node(Op op, Values inputs, Attributes attributes, size_t output_count) override {
    Node& node = graph_.model->new_node(graph_, op, std::move(inputs), std::move(attributes), output_count);
    graph_.insert(node, position_);
    return node.outputs;
  }
  Value* constant(TensorPtr tensor) override { return graph_.add_constant(std::move(tensor)); }

 private:
  Graph& graph_;
  uint32_t position_;
};

}  // namespace onnxslim
