#pragma once

#include <compare>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "patterns/pattern.h"

namespace onnxslim {

/// Connected nodes behind a Transpose that could as well work on its input, with Transposes at their rim instead.
class Region {
 public:
  /// A `wide` region takes in all that it can reach, upstream too. Another takes only nodes whose data all comes
  /// transposed already.
  Region(const Node& transpose, const Ints& perm, bool wide, int opset);

  struct Member {
    Ints perm;    // Its data inputs are Transposes by this of the moved node's,
    Ints result;  // and its outputs by this.
  };
  const std::vector<const Node*>& nodes() const { return nodes_; }
  const Member* find(const Node* node) const;

  /// How many fewer of each the graph would have.
  struct Gain {
    int64_t nodes = 0;
    int64_t transposes = 0;
    int64_t axes = 0;
    auto operator<=>(const Gain&) const = default;
  };
  Gain gain() const;

 private:
  void try_to_add(const Node& node, const Ints& perm);
  void add_readers(const Value& value, const Ints& perm);
  bool is_read_outside(const Value& value) const;

  const Graph* graph_;
  bool wide_;
  int opset_;
  std::vector<const Node*> nodes_;
  std::unordered_map<const Node*, Member> members_;
  std::unordered_set<const Value*> searched_;
};

/// Whether `value`, as a Transpose by `perm`, has its source's order of elements, so that a view can stand between
/// them.
bool keeps_order(const Value& value, const Ints& perm);

/// A Transpose that the region's rim can absorb.
bool is_free_transpose(const Node& node, const Graph* graph);

}  // namespace onnxslim
