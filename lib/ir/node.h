#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lib/ir/op.h"
#include "lib/ir/tensor.h"
#include "lib/ir/type.h"

namespace onnxslim {

class Graph;
class Node;

struct Use {
  Node* node = nullptr;
  uint32_t index = 0;
};

/// A node's output, a graph's input or a constant. Initializers and Constant nodes both become constants.
class Value {
 public:
  uint32_t id = 0;   // Dense within the model, so it can index a vector.
  std::string name;  // A label; export makes it unique.
  Graph* graph = nullptr;
  Node* producer = nullptr;
  TensorPtr constant;  // Never set for an input, whose default can be overridden.
  Type type;
  uint64_t type_epoch = 0;                         // The facts under which `type` was last resolved.
  std::shared_ptr<const DeclaredType> annotation;  // Written as value_info.

  /// Every reader, in no particular order: nodes, nodes in subgraphs, and graphs' output nodes.
  const std::vector<Use>& uses() const { return uses_; }
  /// The one node that reads it, once or several times, or null.
  Node* only_reader() const;
  /// The reader at the lowest position, or null. Unlike the order of uses(), that is the same in every run.
  Node* first_reader() const;
  bool is_graph_output() const;

  DType dtype() const { return type.dtype; }
  const Shape* shape() const { return type.shape ? &*type.shape : nullptr; }
  /// -1 if unknown.
  int64_t rank() const { return type.shape ? std::ssize(*type.shape) : -1; }

 private:
  friend class Node;
  std::vector<Use> uses_;
};

/// An attribute of a kind that the IR does not model, as a serialized AttributeProto without its name.
struct OpaqueAttribute {
  std::string bytes;
  bool operator==(const OpaqueAttribute&) const = default;
};

using AttributeValue = std::variant<int64_t, float, std::string, Ints, std::vector<float>, std::vector<std::string>,
                                    TensorPtr, Graph*, std::vector<Graph*>, OpaqueAttribute>;

struct Attribute {
  std::string name;
  AttributeValue value;
  std::string extra;  // The AttributeProto's other fields, serialized.
};

using Attributes = std::vector<Attribute>;

/// Replaces the attribute of this name, or adds it.
void set_attribute(Attributes& attributes, std::string_view name, AttributeValue value);
void remove_attribute(Attributes& attributes, std::string_view name);

class Node {
  // A walk over a large graph waits for memory, so the members that most walks read come first and together.
  std::vector<Value*> inputs_;

 public:
  uint32_t id = 0;  // Dense within the model, so it can index a vector.
  /// A standard operator has its first `min_inputs` inputs (Loop and Scan aside) and its first output (RNNs aside).
  Op op = Op::Other;
  bool contradictory = false;   // Inference found that it cannot accept its inputs, so it is left alone.
  bool kept = false;            // The user protects it, or asked for it to be written out like this.
  uint32_t position = 0;        // Its index after sorted_nodes(); a new node takes that of the one it replaces.
  Graph* graph = nullptr;       // Null while staged, and once erased.
  std::vector<Value*> outputs;  // Null where an optional one is left out.
  std::string type;
  std::string domain;  // Empty for the default domain.
  std::string name;
  Attributes attributes;
  std::string extra;  // The NodeProto's other fields, serialized: doc string, metadata, overload.

  /// Null where an optional one is left out.
  const std::vector<Value*>& inputs() const { return inputs_; }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  Value* output(size_t index = 0) const { return index < outputs.size() ? outputs[index] : nullptr; }
  void set_input(size_t index, Value* value);
  void set_inputs(std::vector<Value*> values);

  /// Null if the attribute is missing or of another kind.
  template <typename T>
  const T* find(std::string_view attribute_name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name == attribute_name) return std::get_if<T>(&attribute.value);
    }
    return nullptr;
  }
  int64_t int_or(std::string_view attribute_name, int64_t fallback) const;
  float float_or(std::string_view attribute_name, float fallback) const;
  std::string_view string_or(std::string_view attribute_name, std::string_view fallback) const;
  Ints ints_or(std::string_view attribute_name, Ints fallback) const;
  Graph* subgraph(std::string_view attribute_name) const;
  std::vector<Graph*> subgraphs() const;

  /// As in "Conv node 'stem'", for messages.
  std::string describe() const;

 private:
  friend class Graph;
  void link(size_t index);
  void unlink(size_t index);

  std::vector<uint32_t> use_slots_;  // Where each input lists this use, so that unlinking takes constant time.
};

inline bool is_view(const Node& node) { return info_of(node.op).kind == OpKind::View; }

/// Makes every reader of `old` read `replacement`.
void replace_all_uses(Value& old, Value& replacement);

}  // namespace onnxslim
