#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "lib/ops/builder.h"
#include "patterns/session.h"

namespace onnxslim {

/// A pattern's answer: it has filled in the patch, or it says why not.
struct [[nodiscard]] Verdict {
  std::string_view refusal;  // A literal; `--explain` prints it.
  bool accepted() const { return refusal.empty(); }
};

inline Verdict refuse(std::string_view reason) { return {reason}; }

/// A rewrite as a value: new nodes, and the old values that they replace. The graph is untouched until commit().
/// Each new node is inferred at once, and one with constant inputs becomes a constant where evaluate() can do it,
/// so weights are transformed by adding ordinary nodes on them.
class Patch final : public Builder {
 public:
  /// New nodes go where `root` is, and only values of its graph can be replaced.
  Patch(Session& session, Node& root);

  Values add_node(Op op, Values inputs, Attributes attributes, size_t output_count) override;
  Value* constant(TensorPtr tensor) override;
  /// The same operator, of any domain, with as many outputs, on other inputs.
  Values add_like(const Node& node, Values inputs, Attributes attributes);
  Value* add_like(const Node& node, Values inputs) { return add_like(node, std::move(inputs), node.attributes)[0]; }

  /// `x` under a shape with as many elements: `x` itself, or one view operator with constant parameters that
  /// is right for empty tensors too. Null if there is none.
  Value* reshape(Value* x, const Shape& shape);

  /// A null replacement makes the driver refuse the patch.
  Verdict replace(Value* old, Value* replacement);
  /// Replaces the root's first output.
  Verdict replace_root(Value* replacement) { return replace(root_.output(), replacement); }

  /// Whether every new node accepts its inputs, and each replacement has the type and shape of what it replaces, as
  /// far as inference knows them: where a rank is unknown, the pattern alone vouches for the shape.
  Verdict check() const;
  /// Puts the new nodes in, erases those that nothing reads any more, and returns the nodes whose surroundings changed.
  /// It records the step under `rewrite`.
  std::vector<Node*> commit(std::string_view rewrite);

  /// What commit() would do.
  struct Effect {
    std::vector<Node*> added;
    std::vector<Node*> erased;
    int64_t constant_growth = 0;  // In bytes.
  };
  Effect effect() const;

  const Options& options() const { return session_.options; }
  Session& session() const { return session_; }
  const std::vector<std::pair<Value*, Value*>>& replacements() const { return replacements_; }

 private:
  Values stage(Node& node);
  bool has_shape_of(const Value& replacement, const Value& old) const;
  bool is_new(const Value& value) const { return value.id >= first_value_id_; }

  Session& session_;
  Node& root_;
  Graph& graph_;
  size_t first_value_id_;
  uint32_t first_atom_id_;
  std::vector<std::pair<Value*, Value*>> replacements_;
  bool broken_ = false;
};

}  // namespace onnxslim
