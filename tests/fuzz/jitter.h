#pragma once

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

/// The model with a random error of a few units in the last place after each operator that rounds, and on weights;
/// arithmetic on dims stays exact.
onnx::ModelProto jittered(onnx::ModelProto model, const Run& run);

}  // namespace onnxslim::fuzz
