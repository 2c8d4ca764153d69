#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/check/model_check.h"
#include "passes/explain.h"
#include "passes/statistics.h"

namespace onnxslim {

/// What became of one model. Every table and report is drawn from these.
struct ModelReport {
  std::string name;  // Its path within the folder, or as it was typed.
  std::string input;
  std::string output;  // Empty unless it was written, or skipped as existing.
  bool skipped = false;
  std::string error;  // Empty on success.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  std::optional<Statistics> before;
  std::optional<Statistics> after;
  std::map<std::string, Journal::Tally, std::less<>> rewrites;
  std::map<std::string, double, std::less<>> phases;
  std::optional<CheckResult> check;
  std::string faulty_rewrite;
  std::vector<Explanation> explanations;
  double seconds = 0;

  bool failed() const { return !error.empty(); }
  const char* status() const {
    if (failed()) return "failed";
    return skipped ? "skipped" : "ok";
  }
};

using Reports = std::vector<ModelReport>;

/// Sums over the models that were slimmed and did not fail.
struct Totals {
  int64_t ok = 0;
  int64_t skipped = 0;
  int64_t failed = 0;
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
};

Totals totals_of(const Reports& reports);
bool any_was_read(const Reports& reports);

}  // namespace onnxslim
