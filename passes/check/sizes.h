#pragma once

#include <cstddef>
#include <string>

#include "lib/ir/model.h"

namespace onnxslim {

/// The first few attempts are small and unlike each other; the rest are for models that accept none of those.
inline constexpr size_t kUsualAttempts = 3;
inline constexpr size_t kAllAttempts = 8;

/// Declares a number for every dynamic dim of the inputs, such that inference finds no fault if it can be helped, and
/// leaves the model inferred. Returns the choice, as in "batch=2, length=7".
std::string choose_sizes(Model& model, size_t attempt);

}  // namespace onnxslim
