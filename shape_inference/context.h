#pragma once

#include <deque>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

class Inference;

/// Thrown by a rule whose node fails on every input. The node is reported and left alone.
class ContradictionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a rule sees of one node. Inputs' types are already in canonical form, so lib/ops/parameters.h applies too.
/// A rule leaves unknown what it cannot prove: each unknown dim of an output then becomes a symbol of its own.
class Context {
 public:
  /// With no `inference`, requirements are checked but not learnt.
  Context(Model& model, Node& inferred, Inference* inference);

  Node& node;

  /// Of the node's own domain.
  int opset() const { return model_.opset(node.domain); }
  Model& model() const { return model_; }

  bool has_input(size_t index) const { return node.input(index) != nullptr; }
  /// Of unknown kind if the input is absent.
  const Type& input(size_t index) const;
  DType dtype(size_t index) const { return input(index).dtype; }
  /// Null if the rank is unknown.
  const Shape* shape(size_t index) const;
  /// -1 if unknown.
  int64_t rank(size_t index) const;
  /// Unknown if the rank is. A negative axis counts from the end, and one out of range is a contradiction.
  Dim dim(size_t index, int64_t axis) const;
  /// The whole number in an input of one element, or unknown.
  Dim scalar(size_t index) const;

  /// Writing to an output that the node lacks is harmless.
  Type& output(size_t index = 0);
  void set(size_t index, DType dtype, std::optional<Shape> shape);
  /// Gives an output the type and shape of an input, without its contents.
  void set_like(size_t index, size_t input_index);

  // What the operator needs in order to run. Each becomes a fact in the node's scope, or a contradiction.
  /// Returns the better known of the two.
  Dim require_equal(Dim a, Dim b);
  void require_at_least(Dim dim, int64_t least);
  /// Does nothing if the rank is unknown.
  void require_rank(size_t index, int64_t wanted) const;
  Dim broadcast(Dim a, Dim b);
  Shape broadcast(const Shape& a, const Shape& b);
  /// Takes input dims of one name to be equal, if that makes `b` equal to `a`, or a factor of it.
  void link_dim_names(Dim a, Dim b, bool as_factor = false);
  /// The axis counted from 0.
  int64_t axis(int64_t written, int64_t in_rank) const;
  [[noreturn]] void contradiction(const std::string& why) const;

  /// Infers a subgraph from the given types of its inputs, and returns the types of its outputs.
  std::vector<Type> infer_subgraph(Graph& subgraph, const std::vector<Type>& inputs);
  /// Drops what was learnt in a subgraph under input types that turned out too narrow.
  void forget_facts(Graph& subgraph);

 private:
  void rule_out_zero(Dim a, Dim b, bool may_broadcast);

  Model& model_;
  Inference* inference_;
  Type absent_output_;
};

}  // namespace onnxslim
