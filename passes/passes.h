#pragma once

#include <string_view>
#include <vector>

#include "patterns/session.h"

namespace onnxslim {

/// A whole-graph rewrite. It records each change in the session, which is how the pipeline sees progress.
struct Pass {
  std::string_view name;
  void (*run)(Session&) = nullptr;
  std::string_view summary;
  bool follows_patterns = false;  // The others run before the patterns.
};

/// The passes of one round, in order. Each may rely on the model being inferred, and leaves it so.
const std::vector<Pass>& all_passes();

}  // namespace onnxslim
