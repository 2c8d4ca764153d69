#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shape_inference/inference.h"

namespace onnxslim {

struct Pattern;

/// Everything that steers slimming. The defaults keep the whole promise.
struct Options {
  bool aggressive = false;
  bool opset_was_chosen = false;  // Opens Attention and RotaryEmbedding.
  std::vector<std::string> fuse_ops;
  std::vector<std::string> expand_ops;
  std::vector<std::string> keep_nodes;
  std::vector<std::string> keep_ops;
  /// Names of patterns and passes that do not run.
  std::vector<std::string> skipped;
  /// If not empty, the only patterns and passes that run.
  std::vector<std::string> only;
  /// In place of the size rule: fold exactly the constants up to this many bytes.
  std::optional<uint64_t> size_threshold;
  InferenceOptions inference;

  /// Stops rewriting after this many steps, so that a bad one can be found by bisection.
  std::optional<uint64_t> step_limit;
  /// Shuffles the worklist, to show that no result depends on its order.
  std::optional<uint64_t> shuffle_seed;
  /// Run beside the registered ones.
  std::vector<const Pattern*> extra_patterns;
};

}  // namespace onnxslim
