#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "lib/ir/model.h"
#include "lib/ops/builder.h"

namespace onnxslim {

/// Whether the node computes a small tensor, known as expressions, from shapes and other such tensors alone.
bool is_shape_code(const Node& node);

/// A choice of shape code for one graph, from old nodes and from new ones that are not in the graph yet.
class ShapePlan final : public Builder {
 public:
  explicit ShapePlan(Graph& graph) : Builder(graph.model->opset()), graph_(graph) {}

  Values add_node(Op op, Values inputs, Attributes attributes, size_t output_count) override;
  Value* constant(TensorPtr tensor) override;

  /// What one node weighs: chiefly that it is a node, and then how late a tensor it measures.
  int64_t cost_of(const Node& node) const;
  /// Of the nodes behind `value` that are not chosen yet.
  int64_t extra_cost(const Value* value) const;
  /// The first of the cheapest. Null options are passed over.
  Value* cheapest(const Values& options) const;

  /// Adds the nodes behind `value` to the choice. New ones will stand at `position`.
  void choose(Value* value, uint32_t position);
  int64_t chosen_cost() const { return chosen_cost_; }
  /// Puts the new nodes of the choice into the graph, and returns their number.
  int64_t insert_chosen();

 private:
  bool is_open(const Node* node) const;

  Graph& graph_;
  std::unordered_set<const Node*> chosen_;
  std::vector<Node*> chosen_new_;
  int64_t chosen_cost_ = 0;
};

}  // namespace onnxslim
