#pragma once

#include <functional>

#include "patterns/session.h"

// What the passes on control flow share.
namespace onnxslim {

inline bool is_control_flow(const Node* node) {
  return node->op == Op::If || node->op == Op::Loop || node->op == Op::Scan || node->op == Op::SequenceMap;
}

/// Offers each node with subgraphs to `rewrite`, those that an earlier call has hoisted too, and infers the model again
/// if that took a step. Nodes that are contradictory or protected, or that hold a protected one, are left out.
void rewrite_control_flow(Session& session, const std::function<void(Node&)>& rewrite);

/// Moves the nodes and constants of a subgraph into the graph around it, whose values it then returns.
void hoist(Graph& subgraph);

/// Whether any value may take the place of this one. An output then needs an Identity, which took sequences and
/// optionals late. Null is accepted.
bool may_forward(const Value* value);

/// Erases a node, whose readers read `results` instead, as one step of `rewrite`.
void replace_node(Session& session, std::string_view rewrite, Node& node, std::span<Value* const> results);

/// Whether an optional goes into the body, which may return it as a plain value.
bool carries_optional(const Node& loop);

}  // namespace onnxslim
