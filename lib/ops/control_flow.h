#pragma once

#include <optional>

#include "lib/ir/graph.h"

namespace onnxslim {

struct Branches {
  Graph* if_true = nullptr;
  Graph* if_false = nullptr;

  Graph& operator[](bool condition) const { return condition ? *if_true : *if_false; }
};
/// Of an If whose branches both give each of its outputs.
std::optional<Branches> branches_of(const Node& node);

/// The condition of an If in every run that succeeds: it is proved, an If around it has tested the same value, or the
/// other branch can only fail.
std::optional<bool> known_condition(const Node& node);

/// The body of a Loop, Scan or SequenceMap. Its inputs pair with the node's, and its outputs from `first_result` on do.
struct Body {
  Graph* graph = nullptr;
  size_t states = 0;        // The first results, which the next iteration reads.
  size_t first_state = 0;   // Among the inputs.
  size_t first_result = 0;  // A Loop's condition comes before it.
};
/// Nothing if the body does not fit the node, or for the batched Scan of opset 8.
std::optional<Body> body_of(const Node& node);

/// How often the body of a Loop runs, if that does not depend on what the body computes.
Dim trip_count(const Node& loop);

/// The value behind any Identity nodes, which a subgraph needs to return a value that it does not compute.
Value* behind_identities(Value* value);

/// The one element of a small integer or boolean tensor, or unknown. Null is accepted.
Dim only_element(const Value* value);

}  // namespace onnxslim
