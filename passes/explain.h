#pragma once

#include <string>
#include <vector>

#include "passes/statistics.h"
#include "patterns/session.h"

namespace onnxslim {

/// Why one node stayed.
struct Explanation {
  struct Reason {
    std::string pattern;  // Empty if it holds for all.
    std::string text;
  };
  std::string node;
  std::vector<PortSummary> inputs;
  std::vector<PortSummary> outputs;
  std::vector<Reason> reasons;
};

/// The nodes, at any depth and in order, that have this name or an output of this name; or else this operator type.
std::vector<Node*> nodes_called(Model& model, const std::string& name);

/// Explains a node of a slimmed model.
Explanation explain(Session& session, Node& node);

}  // namespace onnxslim
