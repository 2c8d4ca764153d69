#include "passes/pipeline.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "lib/io/functions.h"
#include "lib/io/model_file.h"
#include "lib/io/outputs.h"
#include "passes/dead_code.h"
#include "passes/passes.h"
#include "patterns/driver.h"
#include "patterns/guards.h"
#include "shape_inference/annotate.h"

namespace onnxslim {
namespace {

template <typename Work>
void timed(Session& session, std::string_view phase, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  session.journal.seconds_by_phase[std::string(phase)] += elapsed.count();
}

void mark_kept_nodes(Model& model, const Options& options) {
  if (options.keep_nodes.empty() && options.keep_ops.empty()) return;
  for_each_node(model.graph(), [&](Node& node) { node.kept = node.kept || is_kept_by_user(node, options); });
}

void run_passes(Session& session, bool following_patterns) {
  for (const Pass& pass : all_passes()) {
    // Choosing some rewrites does not leave their debris behind: dead code goes unless it is skipped by name.
    const bool is_implied = pass.run == remove_dead_code && !std::ranges::contains(session.options.skipped, pass.name);
    if (pass.follows_patterns == following_patterns && (is_implied || session.is_enabled(pass.name))) {
      timed(session, pass.name, [&] { pass.run(session); });
    }
  }
}

// Returns whether anything changed.
bool run_round(Session& session, std::vector<Contradiction>& contradictions) {
  const uint64_t steps_before = session.journal.steps;
  timed(session, "inference", [&] { contradictions = infer_model(session.model, session.options.inference); });
  run_passes(session, false);
  timed(session, "patterns", [&] { apply_patterns(session); });
  run_passes(session, true);
  timed(session, "patterns", [&] { apply_patterns(session, true); });
  return session.journal.steps > steps_before;
}

void drop_unused_opsets(Model& model) {
  if (!model.functions.empty() || model.opsets.size() == 1) return;
  std::set<std::string_view> used{""};
  for_each_node(model.graph(), [&](const Node& node) { used.insert(node.domain); });
  std::erase_if(model.opsets, [&](const OpsetImport& opset) { return !used.contains(opset.domain); });
}

// Shapes are written on every edge or on none, so that a second run decides alike.
void keep_annotations_within_size_rule(Session& session, uint64_t limit) {
  constexpr int64_t kGenerousBytesPerValue = 512;
  Model& model = session.model;
  int64_t estimate = 0;
  for_each_node(model.graph(),
                [&](const Node& node) { estimate += kGenerousBytesPerValue * std::ssize(node.outputs); });
  if (estimate <= session.spare_bytes || session.options.size_threshold || written_size(model) <= limit) return;
  for_each_node(model.graph(), [](const Node& node) {
    for (Value* output : node.outputs) {
      if (output) output->annotation.reset();
    }
  });
}

}  // namespace

void slim(Session& session) {
  const uint64_t size_limit = session.model.original_size + session.spare_bytes;
  mark_kept_nodes(session.model, session.options);
  // A node that nothing reads need not run, so its requirements prove nothing.
  if (!std::ranges::contains(session.options.skipped, "DeadCode")) remove_dead_code(session);

  // Facts outlive the nodes that gave them until the graph settles. The last round starts from nothing, as a second
  // run of the tool would.
  std::vector<Contradiction> contradictions;
  for (bool changed = true; changed;) {
    session.model.forget_inference();
    mark_kept_nodes(session.model, session.options);
    settle_outputs(session.model);
    changed = false;
    while (run_round(session, contradictions)) changed = true;
  }
  io::drop_uncalled_functions(session.model);
  drop_unused_opsets(session.model);
  for (Contradiction& contradiction : contradictions) session.warn(std::move(contradiction.message));

  timed(session, "annotation", [&] {
    for (std::string& warning : annotate(session.model)) session.warn(std::move(warning));
    keep_annotations_within_size_rule(session, size_limit);
  });
}

}  // namespace onnxslim
