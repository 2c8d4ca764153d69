#pragma once

#include "lib/ops/builder.h"

namespace onnxslim {

/// Whether libonnx has a body for the operator in some opset.
bool has_function_body(Op op);

/// Adds libonnx's body for the node beside it, and gives the values that equal its outputs. Empty if there is none.
Values add_function_body(Node& node);

}  // namespace onnxslim
