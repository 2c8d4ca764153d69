#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Erases the nodes whose results nothing reads, in subgraphs too. Unknown operators and those that the user keeps
/// stay.
void remove_dead_code(Session& session);

}  // namespace onnxslim
