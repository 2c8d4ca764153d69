#pragma once

#include <cstdint>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

/// What may differ between two runs on the same inputs.
enum class Randomness : uint8_t { None, Values, Shape };

/// That of each output of the model, which it leaves uninferred.
std::vector<Randomness> randomness_of_outputs(Model& model);

}  // namespace onnxslim
