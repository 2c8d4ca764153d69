#pragma once

#include <string>

#include "lib/ir/model.h"

namespace onnxslim::test {

/// A line for each node, with small constants in place, as text cases state their results.
std::string list_nodes(Model& model);

}  // namespace onnxslim::test
