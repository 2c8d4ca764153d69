#pragma once

#include <cstddef>
#include <string>

#include "lib/ir/model.h"

namespace onnxslim {

/// The first few attempts are small and unlike each other; the rest are for models that refuse some of those.
inline constexpr size_t kUsualAttempts = 3;
/// From here on, integer inputs are all ones or all zeros.
inline constexpr size_t kVariedAttempts = 11;
inline constexpr size_t kAllAttempts = 15;

/// Declares a number for every dynamic dim of the inputs, such that inference finds no fault if it can be helped, and
/// leaves the model inferred. Returns the choice, as in "batch=2, length=7".
std::string choose_sizes(Model& model, size_t attempt);

}  // namespace onnxslim
