#pragma once

#include "patterns/pattern.h"

// One list for each file of patterns. Only the registry includes this, so a new family rebuilds nothing else.
namespace onnxslim {

// removals

// fusions
Patterns activation_patterns();
Patterns normalization_patterns();
Patterns softmax_patterns();
Patterns reduction_fusion_patterns();

// weights
Patterns affine_patterns();
Patterns linear_patterns();

// layout

// flow

}  // namespace onnxslim
