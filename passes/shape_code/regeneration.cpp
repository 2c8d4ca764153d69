#include "passes/shape_code/regeneration.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "lib/dim/dim_table.h"
#include "lib/ops/views.h"
#include "passes/shape_code/generator.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

// Other targets that give a Reshape the same result. A computed entry of 0 copies a dim, so it must not newly appear.
std::vector<Shape> other_reshape_targets(const Node& reshape) {
  const Shape* from = reshape.input(0)->shape();
  const Shape* to = reshape.output()->shape();
  if (!from || !to) return {};
  if (reshape.int_or("allowzero", 0) != 0) return {*to};
  const Shape& written = *reshape.input(1)->type.contents;
  const auto is_read_as_meant = [&](size_t axis) {
    const Dim dim = (*to)[axis];
    return provably_positive(dim) || (axis < from->size() && nonzero_or(dim, (*from)[axis]) == dim);
  };
  Shape spelt_out = *to;
  Shape plainest = plainest_target(from, *to);
  for (size_t axis = 0; axis < to->size(); ++axis) {
    if (is_read_as_meant(axis)) continue;
    spelt_out[axis] = written[axis];
    if (plainest[axis] == (*to)[axis]) plainest[axis] = written[axis];
  }
  const auto open = std::ranges::count_if(plainest, [](Dim entry) { return !provably_nonnegative(entry); });
  return {spelt_out, open > 1 ? spelt_out : plainest};
}

// An Expand may be given its result's shape, or 1 wherever its input has the size already.
std::vector<Shape> other_expand_targets(const Node& expand) {
  const Shape* from = expand.input(0)->shape();
  const Shape* to = expand.output()->shape();
  if (!from || !to) return {};
  Shape plainest = *to;
  for (size_t back = 1; back <= from->size(); ++back) {
    if ((*from)[from->size() - back] == (*to)[to->size() - back]) plainest[to->size() - back] = 1;
  }
  while (from->size() == to->size() && plainest.size() > 1 && plainest.front() == 1) plainest.erase(plainest.begin());
  return {*to, plainest};
}

class Regeneration {
 public:
  explicit Regeneration(Graph& graph) : graph_(graph), plan_(graph), generator_(plan_) {}

  void run(Session& session) {
    std::vector<Node*> nodes = graph_.sorted_nodes();
    if (std::ranges::none_of(nodes, [](const Node* node) { return is_shape_code(*node); })) return;
    for (const Graph* scope = &graph_; scope; scope = scope->parent()) {
      for (const GraphInput& input : scope->inputs) generator_.offer_source(*input.value);
    }
    int64_t old_cost = 0;
    nodes.push_back(graph_.output_node);
    for (Node* node : nodes) {
      if (is_shape_code(*node)) {
        old_cost += plan_.cost_of(*node);
        offer(*node);
      } else {
        supply(*node);
      }
    }
    if (plan_.chosen_cost() >= old_cost || rewirings_.empty()) return;
    const int64_t added = plan_.insert_chosen();
    for (const auto& [use, value] : rewirings_) use.node->set_input(use.index, value);
    session.record("ShapeCode", erase_unread(nodes) - added);
  }

 private:
  // Only tensors that are measured already, and those that they are views of, become sources: a new reader elsewhere
  // would stand in the way of fusions, a runtime's too.
  void offer(const Node& node) {
    constexpr int kMaxViews = 4;
    if (node.op == Op::Shape || node.op == Op::Size) {
      Values views{node.input(0)};
      for (const Node* maker = views.back()->producer; maker && views.size() <= kMaxViews;
           maker = views.back()->producer) {
        if (maker->op != Op::Transpose && !is_view(*maker)) break;
        views.push_back(maker->input(0));
      }
      for (Value* view : views | std::views::reverse) {
        if (view->producer && offered_.insert(view).second) generator_.offer_source(*view);
      }
    }
    for (Value* output : node.outputs) generator_.offer_result(*output);
  }

  void supply(Node& reader) {
    for (Value* captured : captured_values(reader)) plan_.choose(captured, reader.position);
    for (uint32_t index = 0; index < reader.inputs().size(); ++index) {
      Value* old = reader.input(index);
      if (!old || !old->producer || old->graph != &graph_ || !is_shape_code(*old->producer)) continue;
      Values options{old};
      if (!reader.contradictory) options.push_back(generator_.tensor(old->type));
      if (index == 1 && !reader.kept && !reader.contradictory) {
        const auto others = reader.op == Op::Reshape  ? other_reshape_targets(reader)
                            : reader.op == Op::Expand ? other_expand_targets(reader)
                                                      : std::vector<Shape>();
        for (const Shape& target : others) options.push_back(generator_.list(target));
      }
      Value* best = plan_.cheapest(options);
      // Two outputs that come to share a value need an Identity, which saves nothing.
      const auto takes_another = [&] {
        return best->is_graph_output() || returned_.try_emplace(best, old).first->second != old;
      };
      if (&reader == graph_.output_node && takes_another()) best = old;
      plan_.choose(best, reader.position);
      if (best != old) rewirings_.emplace_back(Use{.node = &reader, .index = index}, best);
    }
  }

  int64_t erase_unread(const std::vector<Node*>& nodes) {
    int64_t erased = 0;
    for (Node* node : nodes | std::views::reverse) {
      const auto is_unread = [](const Value* output) { return output->uses().empty(); };
      if (!is_shape_code(*node) || !std::ranges::all_of(node->outputs, is_unread)) continue;
      graph_.erase(*node);
      ++erased;
    }
    return erased;
  }

  Graph& graph_;
  ShapePlan plan_;
  Generator generator_;
  std::unordered_set<const Value*> offered_;
  std::unordered_map<const Value*, const Value*> returned_;  // What each new output replaces.
  std::vector<std::pair<Use, Value*>> rewirings_;
};

void regenerate(Session& session, Graph& graph) {
  const DimTable::Scope scope(session.model.dims(), graph.id);
  for (const Node* node : graph.owners()) {
    for (Graph* subgraph : node->subgraphs()) regenerate(session, *subgraph);
  }
  if (session.may_step() && !must_hide_failure(graph)) Regeneration(graph).run(session);
}

}  // namespace

void regenerate_shape_code(Session& session) { regenerate(session, session.model.graph()); }

}  // namespace onnxslim
