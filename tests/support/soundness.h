#pragma once

#include <string>
#include <vector>

#include "lib/eval/runtime.h"
#include "lib/ir/model.h"

namespace onnxslim::test {

struct Soundness {
  size_t runs = 0;        // Feeds that ONNX Runtime accepted.
  std::string rejection;  // Why it last refused one.
  std::string mismatch;   // The first thing inferred that a run disproves.
};

/// Runs an inferred model in ONNX Runtime and compares each type, dim, element, bound and fact with the truth.
/// The model is spoilt by this. A run that takes over `cpu_seconds` counts as refused.
Soundness check_soundness(Model& model, const std::vector<Feed>& feeds, unsigned cpu_seconds);

/// How much inference knows of the nodes' outputs, at every depth.
struct Coverage {
  size_t values = 0;
  size_t typed = 0;
  size_t determined = 0;  // Tensors whose every dim is a number or an expression of the inputs' dims.
  std::string first_gap;
};
Coverage coverage_of(Model& model);

}  // namespace onnxslim::test
