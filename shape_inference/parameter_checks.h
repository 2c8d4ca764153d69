#pragma once

#include "shape_inference/context.h"

namespace onnxslim {

/// Reports a contradiction if a node of a subgraph has constant parameters that no runtime accepts. The rules merely
/// give up on those.
void check_parameters(const Context& context);
bool has_invalid_parameter(Model& model, Node& node);

}  // namespace onnxslim
