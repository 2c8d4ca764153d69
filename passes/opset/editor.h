#pragma once

#include <utility>

#include "lib/ir/model.h"
#include "lib/ops/builder.h"

namespace onnxslim {

/// Adds nodes straight into the graph, beside one node. It infers nothing.
class Editor final : public Builder {
 public:
  Editor(Node& node, int opset) : Builder(opset), node_(node), graph_(*node.graph) {}

  Values add_node(Op op, Values inputs, Attributes attributes, size_t output_count) override {
    Node& added = graph_.model->new_node(graph_, op, std::move(inputs), std::move(attributes), output_count);
    graph_.insert(added, node_.position);
    return added.outputs;
  }
  Value* constant(TensorPtr tensor) override { return graph_.add_constant(std::move(tensor)); }

  /// A 0 in the target is a size, where the opset can say so.
  Value* reshape_exactly(Value* x, Value* target) {
    return add(Op::Reshape, {x, target}, opset() >= 14 ? Attributes{{"allowzero", int64_t{1}}} : Attributes{});
  }

  /// Makes the readers of the node's first output read `finish(output)`.
  template <typename Finish>
  void append(Finish finish) {
    Value* old = node_.output();
    Value& inner = graph_.model->new_value(graph_);
    inner.producer = &node_;
    inner.type.dtype = old->dtype();
    node_.outputs[0] = &inner;
    hand_over(*old, *finish(&inner));
  }

  /// Puts `replacement` in the place of `old`, under its name and type.
  static void hand_over(Value& old, Value& replacement) {
    if (replacement.producer) {
      replacement.name = old.name;
      replacement.type = old.type;
    }
    replace_all_uses(old, replacement);
  }

 private:
  Node& node_;
  Graph& graph_;
};

}  // namespace onnxslim
