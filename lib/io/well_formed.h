#pragma once

#include "lib/ir/node.h"

namespace onnxslim::io {

/// The standard operator that the node is at `opset`. It is Op::Other below opset 7, and if its inputs, outputs,
/// attributes or subgraphs are not the number and kind that the operator takes, so no rule need check those.
Op well_formed_op(const Node& node, int opset);

}  // namespace onnxslim::io
