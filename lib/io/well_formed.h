#pragma once

#include "lib/ir/node.h"

namespace onnxslim {

/// The standard operator that the node is at `opset`, or Op::Other if it breaks that operator's signature.
Op well_formed_op(const Node& node, int opset);

}  // namespace onnxslim
