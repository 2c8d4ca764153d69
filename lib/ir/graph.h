#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lib/ir/node.h"

namespace onnxslim {

class Model;

/// The outside of a graph's input or output. It stays as it is whatever happens to the value behind it.
struct Port {
  std::string name;
  DeclaredType type;
  std::string extra;  // The ValueInfoProto's other fields, serialized.
};

struct GraphInput {
  Port port;
  Value* value = nullptr;
  TensorPtr default_value;  // An initializer that the caller may override.
};

/// Passed through untouched; inference knows its type from `type`.
struct SparseInitializer {
  Value* value = nullptr;
  DeclaredType type;
  std::string proto;  // A serialized SparseTensorProto.
};

class Graph {
 public:
  Model* model = nullptr;
  uint32_t id = 0;
  Node* owner = nullptr;  // The node that has this subgraph as an attribute.
  std::string name;
  std::string extra;  // The GraphProto's other fields, serialized.
  std::vector<GraphInput> inputs;
  std::vector<Port> output_ports;  // One for each of outputs().
  std::vector<SparseInitializer> sparse_initializers;
  Node* output_node = nullptr;
  bool always_fails = false;  // Inference found a contradiction in it.

  /// Any value in scope may be an output, several times too: export adds the Identity nodes that ONNX then needs.
  const std::vector<Value*>& outputs() const { return output_node->inputs(); }
  Graph* parent() const { return owner ? owner->graph : nullptr; }

  Value* add_input(Port port, TensorPtr default_value = nullptr);
  void add_output(Port port, Value* value);
  /// A constant lives as long as something reads it.
  Value* add_constant(TensorPtr tensor, std::string constant_name = {});

  /// Takes in a node from Model::new_node, or one detached from another graph.
  void insert(Node& node, uint32_t position);
  /// Takes a node out and leaves its subgraphs whole, so that it can be inserted elsewhere.
  void detach(Node& node);
  /// Takes a node out for good. Nothing may read its outputs.
  void erase(Node& node);

  /// The nodes in an order that can run, as close to their positions as possible. Throws Error on a cycle.
  /// It is a copy, so the caller may edit while walking it; erased nodes then have a null `graph`.
  std::vector<Node*> sorted_nodes();
  /// The nodes in no particular order.
  std::vector<Node*> nodes() const;
  /// Those of nodes() that have subgraphs.
  std::vector<Node*> owners() const;

 private:
  friend class Node;
  /// Also that of the graphs around it, whose nodes must follow what their subgraphs read.
  void doubt_order();
  std::vector<Node*> still_here(const std::vector<Node*>& listed) const;

  // Both keep the nodes that have left, until the next sort.
  std::vector<Node*> nodes_;
  std::vector<Node*> owners_;
  bool is_sorted_ = false;  // Most walks follow no change, and a large graph is slow to visit.
};

/// Values of enclosing graphs that the node's subgraphs read, with repeats.
std::vector<Value*> captured_values(const Node& node);
/// Visits `graph`, then the subgraphs at every depth that it has after the visit.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
/// Visits the nodes at every depth in no particular order.
void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit);

}  // namespace onnxslim
