#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/eval/runtime.h"
#include "lib/ir/model.h"
#include "patterns/options.h"
#include "tests/fuzz/protos.h"
#include "tests/fuzz/random.h"

namespace onnxslim::fuzz {

/// One run of a model. Inputs without `values` get random ones, drawn from `seed`.
struct Run {
  std::map<std::string, int64_t> sizes;  // By dim name; "" stands for the dims that have none.
  std::map<std::string, std::vector<double>> values;
  uint64_t seed = 0;
  bool extreme = false;  // Some elements are NaN, infinite or large.

  Ints dims_of(const onnx::ValueInfoProto& input) const;
  Feed feed(const onnx::GraphProto& graph) const;
};

/// A model, how to slim it, and what to run it on. It is built to accept the first run.
struct Trial {
  onnx::ModelProto model;
  Options options;
  int target_opset = 0;  // As --opset, if not 0.
  std::vector<Run> runs{Run{}};
  bool is_thorough = false;  // Adds the checks that seldom find anything.
  size_t origin = 0;         // A hash of the text case that it was made from.

  onnx::GraphProto& graph() { return *model.mutable_graph(); }
};

/// Small multiples of 1/8, or small integers, so that much of the arithmetic on them is exact.
std::vector<double> random_values(Random& random, DType dtype, int64_t count);

/// The text cases, as material for mutation.
const std::vector<Trial>& seed_cases();
/// Of all patterns and passes.
const Names& rewrite_names();

/// The same seed and cases give the same trial.
Trial make_trial(uint64_t seed);

/// Through the same reader as the command line's.
std::unique_ptr<Model> read_bytes(const std::string& bytes, bool inline_functions = true);

/// In the format of the text cases.
std::string to_text(const Trial& trial);
std::string to_text(const std::string& serialized_model);

}  // namespace onnxslim::fuzz
