#include "lib/ops/control_flow.h"

#include <algorithm>

#include "lib/ir/model.h"
#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

std::optional<bool> truth_of(const Value* condition) {
  const Dim element = only_element(condition);
  if (element == 0) return false;
  return provably_different(element, 0) ? std::optional(true) : std::nullopt;
}

}  // namespace

Value* behind_identities(Value* value) {
  while (value->producer && value->producer->op == Op::Identity) value = value->producer->input(0);
  return value;
}

Dim only_element(const Value* value) {
  const auto elements = dims_in(value);
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

std::optional<Branches> branches_of(const Node& node) {
  const Branches branches{.if_true = node.subgraph("then_branch"), .if_false = node.subgraph("else_branch")};
  const auto fits = [&](const Graph* branch) {
    return branch && branch->inputs.empty() && branch->outputs().size() == node.outputs.size();
  };
  return node.op == Op::If && fits(branches.if_true) && fits(branches.if_false) ? std::optional(branches)
                                                                                : std::nullopt;
}

std::optional<bool> known_condition(const Node& node) {
  if (const auto truth = truth_of(node.input(0))) return truth;
  for (const Graph* graph = node.graph; graph && graph->owner; graph = graph->parent()) {
    const auto around = branches_of(*graph->owner);
    if (around && graph->owner->input(0) == node.input(0)) return graph == around->if_true;
  }
  const auto branches = branches_of(node);
  if (!branches || branches->if_true->always_fails == branches->if_false->always_fails) return std::nullopt;
  return branches->if_false->always_fails;
}

std::optional<Body> body_of(const Node& node) {
  Body body{.graph = node.subgraph("body")};
  if (!body.graph) return std::nullopt;
  const size_t inputs = body.graph->inputs.size();
  if (node.op == Op::Loop) {
    if (inputs != std::max<size_t>(node.inputs().size(), 2)) return std::nullopt;
    body = {.graph = body.graph, .states = inputs - 2, .first_state = 2, .first_result = 1};
  } else if (node.op == Op::Scan && body.graph->model->opset() >= 9) {
    const auto scanned = static_cast<size_t>(node.int_or("num_scan_inputs", 0));
    if (inputs != node.inputs().size() || scanned < 1 || scanned > inputs) return std::nullopt;
    body.states = inputs - scanned;
  } else if (node.op != Op::SequenceMap || inputs != node.inputs().size()) {
    return std::nullopt;
  }
  for (size_t index = body.first_state; index < inputs; ++index) {
    if (!node.input(index)) return std::nullopt;
  }
  const size_t results = node.outputs.size();
  const bool fits = results >= body.states && body.graph->outputs().size() == body.first_result + results;
  return fits ? std::optional(body) : std::nullopt;
}

Dim trip_count(const Node& loop) {
  const auto body = body_of(loop);
  if (!body) return {};
  const std::optional<bool> starts = loop.input(1) ? truth_of(loop.input(1)) : true;
  const Dim limit = max(only_element(loop.input(0)), 0);
  if (starts == false || limit == 0) return 0;
  if (!starts) return {};

  // Without a condition input the spec ignores the body's condition, but ONNX Runtime obeys it.
  const Value* again = behind_identities(body->graph->outputs()[0]);
  if (again == body->graph->inputs[1].value || truth_of(again) == true || limit == 1) return limit;
  const bool may_start = !loop.input(0) || provably_positive(limit);
  return loop.input(1) && may_start && truth_of(again) == false ? 1 : Dim();
}

}  // namespace onnxslim
