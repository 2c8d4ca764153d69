#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/eval/runtime.h"
#include "passes/check/randomness.h"
#include "passes/input_shapes.h"
#include "patterns/session.h"

namespace onnxslim {

struct CheckOptions {
  std::vector<InputShape> shapes;
  std::map<std::string, TensorPtr> values;
  std::optional<double> rtol;
  std::optional<double> atol;
  bool to_half = false;  // The result is converted to float16, so the default tolerances are wider.
  std::vector<std::string> custom_op_libraries;
};

struct OutputCheck {
  std::string name;
  double largest_error = 0;
  bool random = false;   // Its values were not compared.
  std::string mismatch;  // Empty if it agreed in every run.
};

struct CheckResult {
  std::vector<std::string> runs;  // The dynamic sizes of each, as in "batch=2, length=7".
  std::vector<OutputCheck> outputs;
  std::string failure;  // Empty if the check passed.
};

/// What a model gives in ONNX Runtime on a few inputs, to hold changed models to.
class ModelCheck {
 public:
  /// Runs the file at `path`, which `original` was read from, or `original` itself if that is empty.
  /// Throws Error if it cannot run.
  ModelCheck(Model& original, const std::string& path, CheckOptions options);

  CheckResult check(Model& changed) const;

  /// `redo` makes the changed model anew, within a step limit.
  struct Attempt {
    std::unique_ptr<Model> model;
    Journal journal;
  };
  /// The rewrite after which the check first fails, given that it does after `steps`. Empty if it fails before any.
  std::string find_faulty_rewrite(uint64_t steps, const std::function<Attempt(uint64_t)>& redo) const;

 private:
  struct Run {
    std::string sizes;
    Feed feed;
    Results results;
  };
  Tolerance tolerance_for(const RuntimeValue& expected) const;

  CheckOptions options_;
  std::vector<Port> ports_;  // The original's outputs.
  std::vector<Randomness> randomness_;
  std::vector<Run> runs_;
};

}  // namespace onnxslim
