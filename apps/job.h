#pragma once

#include <memory>
#include <string>

#include "apps/batch/tasks.h"
#include "apps/reports/report.h"
#include "apps/requests.h"
#include "apps/settings.h"

namespace onnxslim {

/// The work on one model, from reading to writing. It keeps the model, so that a process about to exit need not free
/// it.
class Job {
 public:
  Job(const Settings& settings, Task task);

  /// A failure is in the report.
  ModelReport run();

 private:
  void inspect();
  void slim_and_write();
  std::unique_ptr<Model> read() const;
  Words accept(const char* flag, const FoundNames& found);
  void transform(Session& session) const;
  void explain_nodes(Session& session, const Words& names);
  void add_advice();
  void check_against(const ModelCheck& original, uint64_t steps);
  template <typename Work>
  void timed(const char* phase, Work work);

  const Settings& settings_;
  Task task_;
  Options options_;
  Surgery surgery_;
  ModelReport report_;
  std::unique_ptr<Model> model_;
};

}  // namespace onnxslim
