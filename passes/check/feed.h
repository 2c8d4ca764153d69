#pragma once

#include "passes/check/model_check.h"

namespace onnxslim {

struct Trial {
  std::string sizes;
  Feed feed;
};

/// Inputs for one run: those that the options give, and seeded random ones that the graph should accept.
/// Leaves the model uninferred. Throws Error.
Trial make_trial(Model& model, const CheckOptions& options, size_t attempt);

}  // namespace onnxslim
