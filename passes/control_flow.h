#pragma once

#include "patterns/session.h"

// Passes on If, Loop, Scan and SequenceMap.
namespace onnxslim {

/// Gives an If a constant condition where the nodes after it cannot accept what one of its branches returns.
void rule_out_branches(Session& session);
/// Replaces an If by the one branch that can run, or by either of two that are the same.
void inline_branches(Session& session);
/// If(Not(c), a, b) = If(c, b, a).
void swap_negated_branches(Session& session);
/// Replaces a Loop that runs once by its body, and one that never runs by its initial state.
void inline_loops(Session& session);
/// Lets readers skip a subgraph for values that only pass through it, and drops results and state that nothing reads.
void prune_subgraphs(Session& session);

}  // namespace onnxslim
