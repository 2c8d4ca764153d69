#include "apps/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "apps/arguments/names.h"
#include "apps/reports/documents.h"
#include "apps/terminal/log.h"
#include "apps/terminal/text.h"
#include "lib/error.h"
#include "lib/io/atomic_file.h"
#include "lib/io/model_file.h"
#include "passes/convert_dtype.h"
#include "passes/convert_opset.h"
#include "passes/pipeline.h"
#include "patterns/idioms.h"

namespace onnxslim {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostExplained = 10;
// A file also changes by its names and annotations, which is no reason to fail a build.
constexpr double kNotableShrinkage = 0.05;
constexpr double kNotableBytes = 32 * 1024;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::string why_reducible(const Statistics& before, const Statistics& after) {
  if (after.nodes < before.nodes) {
    return fmt::format("slimming would take it from {} to {}", format_count(before.nodes),
                       format_count(after.nodes, "node"));
  }
  if (after.bytes + kNotableBytes >= before.bytes * (1 - kNotableShrinkage)) return {};
  return fmt::format("slimming would take it from {} to {}", format_bytes(before.bytes), format_bytes(after.bytes));
}

std::string why_forbidden(const Statistics& statistics, const Words& forbidden) {
  Words found;
  for (const auto& [type, count] : statistics.operators) {
    if (std::ranges::contains(forbidden, type) || std::ranges::contains(forbidden, without_domain(type))) {
      found.push_back(fmt::format("{} {}", format_count(count), type));
    }
  }
  return found.empty() ? "" : fmt::format("forbidden operators remain: {}", fmt::join(found, ", "));
}

}  // namespace

Job::Job(const Settings& settings, Task task)
    : settings_(settings), task_(std::move(task)), options_(settings.options), report_(blank_report(task_)) {}

template <typename Work>
void Job::timed(const char* phase, Work work) {
  set_status(task_.name + ": " + phase);
  const Clock::time_point start = Clock::now();
  work();
  report_.phases[phase] += seconds_since(start);
}

ModelReport Job::run() {
  if (report_.skipped || report_.failed()) return std::move(report_);
  const Clock::time_point start = Clock::now();
  try {
    timed("reading", [&] { model_ = read(); });
    report_.before = statistics_of(*model_);
    surgery_ = surgery_for(*model_, settings_);
    if (!surgery_.empty()) timed("surgery", [&] { report_.warnings = operate(*model_, surgery_); });
    settings_.inspect ? inspect() : slim_and_write();
  } catch (const std::exception& error) {
    report_.error = dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what();
    report_.after.reset();
  }
  report_.seconds = seconds_since(start);
  return std::move(report_);
}

std::unique_ptr<Model> Job::read() const { return read_model(task_.input, {.kept_functions = options_.keep_ops}); }

void Job::inspect() {
  if (!surgery_.empty()) report_.before = statistics_of(*model_);
  timed("inference", [&] { infer_model(*model_, options_.inference); });
  report_.before->multiply_accumulates = multiply_accumulates(*model_);
  if (!task_.node_list.empty()) {
    write_file(task_.node_list, csv_of_nodes(*model_));
    report_.notes.push_back("Wrote " + task_.node_list);
  }
  report_.error = why_forbidden(*report_.before, settings_.forbid_ops);
}

void Job::slim_and_write() {
  options_.keep_nodes = accept("--keep-nodes", find_nodes(*model_, settings_.keep_nodes));
  const Words explained = accept("--explain", find_nodes_or_operators(*model_, settings_.explain));
  std::optional<ModelCheck> original;
  if (settings_.model_check) {
    const bool file_serves = surgery_.empty() && std::filesystem::is_regular_file(task_.input);
    timed("running the original",
          [&] { original.emplace(*model_, file_serves ? task_.input : "", check_options_for(settings_)); });
  }

  set_status(task_.name + ": slimming");
  Session session(*model_, options_);
  transform(session);
  report_.rewrites = session.journal.by_rewrite;
  report_.phases.merge(session.journal.seconds_by_phase);
  report_.warnings.append_range(session.journal.warnings);
  report_.after = statistics_of(*model_);
  explain_nodes(session, explained);
  add_advice();
  if (original) check_against(*original, session.journal.steps);
  if (!report_.failed()) report_.error = why_forbidden(*report_.after, settings_.forbid_ops);

  const WriteOptions how{.external_data = settings_.save_as_external_data};
  if (report_.failed() || task_.output.empty()) {
    report_.after->bytes = written_size(*model_, how);
    if (settings_.fail_if_reducible && !report_.failed())
      report_.error = why_reducible(*report_.before, *report_.after);
    return;
  }
  if (task_.in_folder) make_folder(folder_of(task_.output));
  timed("writing", [&] { report_.after->bytes = write_model(*model_, task_.output, how); });
  report_.output = task_.output;
}

// In a folder, a name may well belong to another model.
Words Job::accept(const char* flag, const FoundNames& found) {
  for (const std::string& complaint : found.complaints) {
    if (!task_.in_folder) throw Error(fmt::format("{}: {}", flag, complaint));
    report_.warnings.push_back(fmt::format("{}: {}", flag, complaint));
  }
  return found.names;
}

void Job::transform(Session& session) const {
  if (settings_.opset) convert_opset(session, *settings_.opset);
  slim(session);
  if (!settings_.dtype) return;
  convert_dtype(session, *settings_.dtype, settings_.keep_io_types);
  slim(session);
}

void Job::explain_nodes(Session& session, const Words& names) {
  for (const std::string& name : names) {
    std::vector<Node*> nodes = nodes_called(*model_, name);
    if (nodes.empty()) report_.notes.push_back(fmt::format("No node '{}' is left.", name));
    if (nodes.size() > kMostExplained && !settings_.verbose) {
      report_.notes.push_back(fmt::format("Explained {} of the {} nodes '{}'; --verbose explains all.", kMostExplained,
                                          nodes.size(), name));
      nodes.resize(kMostExplained);
    }
    for (Node* node : nodes) report_.explanations.push_back(explain(session, *node));
  }
}

void Job::add_advice() {
  if (const int64_t count = report_.after->overridable_initializers) {
    report_.notes.push_back(
        fmt::format("Not folded: {} that a caller may override. --freeze-initializers makes constants of them.",
                    format_count(count, "initializer")));
  }
  if (settings_.opset) return;
  const OpsetAdvice advice = advise_opset(*model_);
  Words operators;
  for (const Op op : advice.operators) operators.emplace_back(info_of(op).name);
  if (operators.empty()) return;
  report_.notes.push_back(fmt::format("--opset {} would fuse {}.", advice.opset, fmt::join(operators, ", ")));
}

void Job::check_against(const ModelCheck& original, uint64_t steps) {
  timed("running the result", [&] { report_.check = original.check(*model_); });
  if (report_.check->failure.empty()) return;
  const auto redo = [&](uint64_t step_limit) {
    Options limited = options_;
    limited.step_limit = step_limit;
    std::unique_ptr<Model> model = read();
    operate(*model, surgery_);
    Session session(*model, limited);
    transform(session);
    return ModelCheck::Attempt{std::move(model), std::move(session.journal)};
  };
  timed("looking for the rewrite at fault",
        [&] { report_.faulty_rewrite = original.find_faulty_rewrite(steps, redo); });

  std::string cause = "it fails before any rewrite";
  if (!report_.faulty_rewrite.empty()) {
    cause =
        fmt::format("the rewrite at fault is {0}, which --skip-fusion-patterns {0} leaves out", report_.faulty_rewrite);
  } else if (settings_.dtype || settings_.opset) {
    cause = fmt::format("no rewrite is at fault, but the conversion ({})", settings_.dtype ? "--dtype" : "--opset");
  }
  report_.error = fmt::format("the model check failed, so nothing is written: {}; {}", report_.check->failure, cause);
}

}  // namespace onnxslim
