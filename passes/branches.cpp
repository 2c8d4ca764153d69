#include <algorithm>
#include <unordered_map>

#include "lib/dim/dim_table.h"
#include "lib/eval/equality.h"
#include "lib/ops/control_flow.h"
#include "passes/control_flow.h"
#include "passes/subgraph_edits.h"
#include "patterns/pattern.h"
#include "shape_inference/trial.h"

namespace onnxslim {
namespace {

// A trial looks this many nodes ahead, so that the work stays linear in the size of the graph.
constexpr size_t kTrialLength = 128;

// An output that comes from outside may or may not have its Identity yet, so those do not count.
const Value* source_of(const Value* value) {
  while (const Node* identity = made_by(value, Op::Identity)) value = identity->input(0);
  return value;
}

std::vector<Node*> working_nodes(Graph& graph) {
  std::vector<Node*> nodes = graph.sorted_nodes();
  std::erase_if(nodes, [](const Node* node) { return node->op == Op::Identity; });
  return nodes;
}

bool are_same_graph(Graph& a, Graph& b) {
  std::unordered_map<const Value*, const Value*> twin_of;
  const auto same_value = [&](const Value* left, const Value* right) {
    if (left && right && left->constant && right->constant) return are_identical(*left->constant, *right->constant);
    const auto twin = twin_of.find(left);
    return (twin == twin_of.end() ? left : twin->second) == right;
  };
  const auto same_node = [&](const Node* left, const Node* right) {
    if (left->op == Op::Other || left->op != right->op || left->outputs.size() != right->outputs.size()) return false;
    for (size_t index = 0; index < left->outputs.size(); ++index) {
      if (!left->output(index) != !right->output(index)) return false;
      if (left->output(index)) twin_of[left->output(index)] = right->output(index);
    }
    return std::ranges::is_permutation(left->attributes, right->attributes, same_attribute) &&
           std::ranges::equal(left->inputs(), right->inputs(), same_value, source_of, source_of);
  };
  return std::ranges::equal(working_nodes(a), working_nodes(b), same_node) &&
         std::ranges::equal(a.outputs(), b.outputs(), same_value, source_of, source_of);
}

/// Whether the branches give results so unlike that the nodes after them may fit just one.
bool differ_in_shape(const Branches& branches) {
  return !std::ranges::equal(branches.if_true->outputs(), branches.if_false->outputs(), [](Value* a, Value* b) {
    return !a->shape() || !b->shape() || std::ranges::equal(*a->shape(), *b->shape(), [](Dim left, Dim right) {
      return !left.is_constant() || !right.is_constant() || left == right;
    });
  });
}

void rule_out_in(Session& session, Graph& graph) {
  if (graph.always_fails || std::ranges::none_of(graph.owners(), is_control_flow)) return;
  const DimTable::Scope scope(session.model.dims(), graph.id);
  const std::vector<Node*> nodes = graph.sorted_nodes();
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = *nodes[index];
    const auto branches = branches_of(node);
    if (branches && !node.kept && !known_condition(node) && differ_in_shape(*branches) && session.may_step()) {
      const auto ahead = std::span(nodes).subspan(index, std::min(kTrialLength, nodes.size() - index));
      if (decide_by_trial(session.model, ahead)) session.record("RuleOutBranch", 0);
    }
    for (Graph* subgraph : node.subgraphs()) rule_out_in(session, *subgraph);
  }
}

}  // namespace

void rule_out_branches(Session& session) {
  const uint64_t steps_before = session.journal.steps;
  rule_out_in(session, session.model.graph());
  if (session.journal.steps != steps_before) infer_model(session.model, session.options.inference);
}

void inline_branches(Session& session) {
  rewrite_control_flow(session, [&](Node& node) {
    const auto branches = branches_of(node);
    if (!branches) return;
    const std::optional<bool> condition = known_condition(node);
    if (!condition && !are_same_graph(*branches->if_true, *branches->if_false)) return;
    Graph& taken = (*branches)[condition.value_or(true)];
    hoist(taken);
    replace_node(session, "InlineBranch", node, taken.outputs());
  });
}

void swap_negated_branches(Session& session) {
  rewrite_control_flow(session, [&](Node& node) {
    const auto branches = branches_of(node);
    const Node* negation = branches ? made_by(node.input(0), Op::Not) : nullptr;
    if (!negation || negation->kept) return;
    node.set_input(0, negation->input(0));
    set_attribute(node.attributes, "then_branch", branches->if_false);
    set_attribute(node.attributes, "else_branch", branches->if_true);
    session.record("SwapBranches", 0);
  });
}

}  // namespace onnxslim
