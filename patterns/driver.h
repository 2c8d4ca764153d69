#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "patterns/session.h"

namespace onnxslim {

/// Applies the enabled patterns of one of the two sets to every graph of an inferred model until its worklist is empty.
void apply_patterns(Session& session, bool following_shape_code = false);

struct Refusal {
  std::string_view pattern;
  std::string reason;
};

/// Why each pattern rooted at this node of an inferred model leaves it alone.
std::vector<Refusal> explain_node(Session& session, Node& node);

}  // namespace onnxslim
