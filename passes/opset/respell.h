#pragma once

#include "lib/ir/node.h"

namespace onnxslim {

/// Rewrites a standard node of opset `from` to mean the same in opset `to`. Throws Error, giving only the reason.
void respell(Node& node, int from, int to);

/// Drops the attributes and inputs that the older opset lacks, where they say nothing, and checks the element types.
/// Throws Error, giving only the reason.
void fit_to_schema(Node& node, int from, int to);

}  // namespace onnxslim
