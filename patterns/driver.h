#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "patterns/session.h"

namespace onnxslim {

/// Applies the enabled patterns to every graph of an inferred model until its worklist is empty.
void apply_patterns(Session& session);

struct Refusal {
  std::string_view pattern;
  std::string reason;
};

/// Why each pattern rooted at this node of an inferred model leaves it alone.
std::vector<Refusal> explain_node(Session& session, Node& node);

}  // namespace onnxslim
