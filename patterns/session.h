#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/ir/model.h"
#include "patterns/options.h"

namespace onnxslim {

/// What slimming did.
struct Journal {
  struct Tally {
    int64_t steps = 0;
    int64_t nodes_removed = 0;  // Less those added.
  };
  std::map<std::string, Tally, std::less<>> by_rewrite;
  std::map<std::string, double, std::less<>> seconds_by_phase;
  uint64_t steps = 0;
  std::string last_rewrite;
  std::vector<std::string> warnings;
};

/// One model being slimmed: the state that patterns and passes share.
class Session {
 public:
  Session(Model& slimmed, const Options& chosen);

  Model& model;
  const Options& options;
  Journal journal;

  /// Whether the options let the pattern or pass of this name run.
  bool is_enabled(std::string_view rewrite) const;
  /// Whether the step limit allows another change. Every change asks first, and calls record() after.
  bool may_step() const { return !options.step_limit || journal.steps < *options.step_limit; }
  void record(std::string_view rewrite, int64_t nodes_removed);
  /// Repeats are dropped.
  void warn(std::string message);

  /// What the size rule still lets the constants grow by. A change that adds or frees many bytes updates it.
  int64_t spare_bytes = 0;
};

}  // namespace onnxslim
