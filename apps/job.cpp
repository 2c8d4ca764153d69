#include "apps/job.h"

#include <chrono>

#include "apps/terminal/log.h"
#include "lib/io/model_file.h"
#include "passes/pipeline.h"

namespace onnxslim {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

Job::Job(const Settings& settings, Task task)
    : settings_(settings), task_(std::move(task)), report_{.name = task_.name, .input = task_.input} {}

template <typename Work>
void Job::timed(const char* phase, Work work) {
  set_status(task_.name + ": " + phase);
  const Clock::time_point start = Clock::now();
  work();
  report_.phases[phase] += seconds_since(start);
}

ModelReport Job::run() {
  const Clock::time_point start = Clock::now();
  try {
    slim_and_write();
  } catch (const std::exception& error) {
    report_.error = error.what();
    report_.after.reset();
  }
  report_.seconds = seconds_since(start);
  return std::move(report_);
}

Journal Job::transform(Model& model, const Options& options) const {
  Session session(model, options);
  slim(session);
  return std::move(session.journal);
}

void Job::slim_and_write() {
  Options options = settings_.options;
  options.keep_nodes = settings_.keep_nodes;
  timed("reading", [&] { model_ = read_model(task_.input, {.kept_functions = options.keep_ops}); });
  report_.before = statistics_of(*model_);
  Journal journal = transform(*model_, options);
  report_.rewrites = journal.by_rewrite;
  report_.phases.merge(journal.seconds_by_phase);
  report_.warnings = journal.warnings;
  report_.after = statistics_of(*model_);
  const WriteOptions how{.external_data = settings_.save_as_external_data};
  timed("writing", [&] {
    report_.after->bytes = task_.output.empty() ? written_size(*model_, how) : write_model(*model_, task_.output, how);
  });
}

}  // namespace onnxslim
