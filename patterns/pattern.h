#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "patterns/patch.h"

namespace onnxslim {

enum class Gate : uint8_t {
  Always,
  Aggressive,   // It hides an idiom from later tools.
  ChosenOpset,  // Only under --opset.
  OnRequest,    // Only if --fuse-ops names `fuses`.
};

/// The driver applies a pattern's patch only if it is well typed, lowers the cost, keeps to the size rule, and spares
/// protected and quantized nodes. So a pattern need not check who else reads the values that it looks through.
struct Pattern {
  std::string_view name;
  std::vector<Op> roots;
  Verdict (*match)(Node& root, Patch& patch) = nullptr;
  std::string_view identity;  // For the docs and --list-patterns.
  Gate gate = Gate::Always;
  /// The operator that it introduces, if it is a fusion. It does not run where the opset lacks that operator, or where
  /// --expand-ops names it.
  Op fuses = Op::Other;
  /// It weighs whole regions, which the exporter's Shape nodes would distort, so it runs once those are gone.
  bool follows_shape_code = false;
};

using Patterns = std::vector<Pattern>;

/// In the order in which they are tried on a node.
const Patterns& all_patterns();

std::vector<Op> ops_of_kind(OpKind kind);

/// The node that makes `value`, if it is an `op` that patterns may rely on. Null is accepted.
inline Node* made_by(const Value* value, Op op) {
  Node* node = value ? value->producer : nullptr;
  return node && node->op == op && !node->contradictory ? node : nullptr;
}

/// The other input of a binary node.
inline Value* other_input(const Node& node, const Value* one) { return node.input(node.input(0) == one ? 1 : 0); }

}  // namespace onnxslim
