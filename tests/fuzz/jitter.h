#pragma once

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

/// The model with a random error of a few units in the last place after each operator that rounds, and with any number
/// in place of a NaN whose treatment ONNX leaves open. Arithmetic on dims stays exact. It fails where ONNX Runtime is
/// known to depart from the specification.
onnx::ModelProto jittered(onnx::ModelProto model, const Run& run);

}  // namespace onnxslim::fuzz
