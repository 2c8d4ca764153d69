#pragma once

#include "lib/ops/inserter.h"

namespace onnxslim {

/// Adds nodes beside one node, spelt for any opset.
class Editor final : public Inserter {
 public:
  Editor(Node& node, int opset) : Inserter(*node.graph, node.position, opset), node_(node) {}

  /// A 0 in the target is a size, where the opset can say so.
  Value* reshape_exactly(Value* x, Value* target) {
    Attributes attributes;
    if (opset() >= 14) set_attribute(attributes, "allowzero", int64_t{1});
    return add(Op::Reshape, {x, target}, attributes);
  }

  /// Makes the readers of the node's first output read `finish(output)`.
  template <typename Finish>
  void append(Finish finish) {
    Value* old = node_.output();
    Value& inner = node_.graph->model->new_value(*node_.graph);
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
};

}  // namespace onnxslim
