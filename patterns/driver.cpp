#include "patterns/driver.h"

#include <algorithm>
#include <array>
#include <deque>
#include <random>

#include "lib/dim/dim_table.h"
#include "patterns/admission.h"
#include "patterns/guards.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

Verdict check_gate(const Session& session, const Pattern& pattern) {
  const Options& options = session.options;
  if (!session.is_enabled(pattern.name)) return refuse("it is switched off");
  if (pattern.gate == Gate::Aggressive && !options.aggressive) return refuse("it needs --aggressive");
  if (pattern.gate == Gate::ChosenOpset && !options.opset_was_chosen) return refuse("it needs --opset");
  if (pattern.fuses == Op::Other) return {};
  const std::string_view fused = info_of(pattern.fuses).name;
  if (!exists_at(pattern.fuses, session.model.opset())) return refuse("it needs a newer opset");
  if (std::ranges::contains(options.expand_ops, fused)) return refuse("--expand-ops names its operator");
  const bool is_requested = std::ranges::contains(options.fuse_ops, fused);
  return pattern.gate == Gate::OnRequest && !is_requested ? refuse("it needs --fuse-ops") : Verdict();
}

std::vector<const Pattern*> patterns_of(const Session& session) {
  std::vector<const Pattern*> patterns = session.options.extra_patterns;
  for (const Pattern& pattern : all_patterns()) patterns.push_back(&pattern);
  return patterns;
}

Verdict attempt(const Pattern& pattern, Node& root, Patch& patch) {
  if (root.kept) return refuse("the node is kept on request");
  if (root.contradictory) return refuse("the node cannot accept its inputs");
  if (must_hide_failure(*root.graph)) return refuse("its subgraph fails whenever it runs");
  const Verdict matched = pattern.match(root, patch);
  return matched.accepted() ? admit(patch) : matched;
}

class Driver {
 public:
  Driver(Session& session, bool following_shape_code)
      : session_(session), random_(session.options.shuffle_seed.value_or(0)) {
    for (const Pattern* pattern : patterns_of(session)) {
      if (pattern->follows_shape_code != following_shape_code || !check_gate(session, *pattern).accepted()) continue;
      for (const Op root : pattern->roots) by_root_[static_cast<size_t>(root)].push_back(pattern);
    }
  }

  void rewrite(Graph& graph) {
    const DimTable::Scope scope(session_.model.dims(), graph.id);
    for (Node* node : graph.sorted_nodes()) enqueue(*node);
    while (!worklist_.empty()) {
      Node& node = dequeue();
      if (node.graph != &graph || !session_.may_step()) continue;
      for (Node* touched : rewrite(node)) {
        if (touched->graph == &graph) enqueue(*touched);
      }
    }
    graph.sorted_nodes();
    for (const Node* node : graph.owners()) {
      if (node->graph == nullptr || node->contradictory) continue;
      for (Graph* subgraph : node->subgraphs()) rewrite(*subgraph);
    }
  }

 private:
  std::vector<Node*> rewrite(Node& node) {
    for (const Pattern* pattern : by_root_[static_cast<size_t>(node.op)]) {
      Patch patch(session_, node);
      if (attempt(*pattern, node, patch).accepted()) return patch.commit(pattern->name);
    }
    return {};
  }

  void enqueue(Node& node) {
    if (node.op == Op::GraphOutput || by_root_[static_cast<size_t>(node.op)].empty()) return;
    if (node.id >= is_queued_.size()) is_queued_.resize(session_.model.node_id_limit());
    if (is_queued_[node.id]) return;
    is_queued_[node.id] = true;
    worklist_.push_back(&node);
  }

  Node& dequeue() {
    if (session_.options.shuffle_seed) std::swap(worklist_.front(), worklist_[random_() % worklist_.size()]);
    Node& node = *worklist_.front();
    worklist_.pop_front();
    is_queued_[node.id] = false;
    return node;
  }

  Session& session_;
  std::array<std::vector<const Pattern*>, kStandardOpCount + 1> by_root_;
  std::deque<Node*> worklist_;
  std::vector<bool> is_queued_;
  std::minstd_rand random_;
};

}  // namespace

void apply_patterns(Session& session, bool following_shape_code) {
  Driver(session, following_shape_code).rewrite(session.model.graph());
}

std::vector<Refusal> explain_node(Session& session, Node& node) {
  std::vector<uint32_t> enclosing;
  for (const Graph* graph = node.graph; graph; graph = graph->parent()) enclosing.insert(enclosing.begin(), graph->id);
  std::deque<DimTable::Scope> scopes;
  for (const uint32_t id : enclosing) scopes.emplace_back(session.model.dims(), id);

  std::vector<Refusal> refusals;
  for (const Pattern* pattern : patterns_of(session)) {
    if (!std::ranges::contains(pattern->roots, node.op)) continue;
    Patch patch(session, node);
    Verdict verdict = attempt(*pattern, node, patch);
    if (verdict.accepted()) verdict = check_gate(session, *pattern);
    refusals.push_back(
        {pattern->name, std::string(verdict.accepted() ? "the step limit was reached" : verdict.refusal)});
  }
  while (!scopes.empty()) scopes.pop_back();
  return refusals;
}

}  // namespace onnxslim
