#pragma once

#include <string_view>

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

/// Why this run of the model is no witness of what ONNX specifies, or nothing: some node really met values on which
/// the specification is silent, or on which ONNX Runtime is known to depart from it.
std::string_view departure_in(const onnx::ModelProto& model, const Run& run);

}  // namespace onnxslim::fuzz
