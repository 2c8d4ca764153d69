#pragma once

#include "patterns/pattern.h"

// One list for each file of patterns. Only the registry includes this, so a new family rebuilds nothing else.
namespace onnxslim {

// removals

// fusions
Patterns activation_patterns();
Patterns normalization_patterns();
Patterns softmax_patterns();

// weights

// layout

// flow

}  // namespace onnxslim
