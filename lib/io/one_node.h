#pragma once

#include <string>

#include "lib/ir/node.h"

namespace onnxslim {

/// A ModelProto without inputs whose outputs are those of the node, which reads only constants.
std::string serialize_node(const Node& node, int opset);

}  // namespace onnxslim
