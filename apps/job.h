#pragma once

#include <memory>
#include <string>

#include "apps/reports/report.h"
#include "apps/settings.h"

namespace onnxslim {

struct Task {
  std::string name;
  std::string input;
  std::string output;  // Empty for a dry run.
};

/// The work on one model, from reading to writing. It keeps the model, so that a process about to exit need not free
/// it.
class Job {
 public:
  Job(const Settings& settings, Task task);

  /// A failure is in the report.
  ModelReport run();

 private:
  void slim_and_write();
  Journal transform(Model& model, const Options& options) const;
  template <typename Work>
  void timed(const char* phase, Work work);

  const Settings& settings_;
  Task task_;
  ModelReport report_;
  std::unique_ptr<Model> model_;
};

}  // namespace onnxslim
