#pragma once

#include <string_view>

#include "patterns/session.h"

namespace onnxslim {

/// Whether `--expand-ops` has a definition for the operator of this name.
bool is_expandable(std::string_view name);

/// Writes one node of an inferred model out as its definition. False if it has none that fits this node.
/// The new nodes are left uninferred.
bool expand_node(Node& node);

/// The pass ExpandOps: writes out the operators in Options::expand_ops, and warns of each node that has to stay.
void expand_ops(Session& session);

}  // namespace onnxslim
