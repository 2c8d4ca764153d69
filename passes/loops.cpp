#include <algorithm>

#include "lib/ops/control_flow.h"
#include "lib/ops/inserter.h"
#include "passes/control_flow.h"
#include "passes/subgraph_edits.h"

namespace onnxslim {
namespace {

constexpr std::string_view kName = "InlineLoop";

/// Without an iteration the stacked results have no shape that the spec and runtimes agree on.
void skip_loop(Session& session, Node& loop, size_t states) {
  const auto is_read = [](const Value* value) { return value && !value->uses().empty(); };
  if (std::any_of(loop.outputs.begin() + states, loop.outputs.end(), is_read)) return;
  replace_node(session, kName, loop, Values(loop.inputs().end() - states, loop.inputs().end()));
}

void run_body_once(Session& session, Node& loop, size_t states) {
  Graph& body = *loop.subgraph("body");
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    Value& input = *body.inputs[index].value;
    // The iteration number is 0, and the condition is 1.
    const Ints number{static_cast<int64_t>(index)};
    Value* given = index >= 2
                       ? loop.input(index)
                       : loop.graph->add_constant(tensor_from_ints(input.dtype(), Ints(input.rank(), 1), number));
    replace_all_uses(input, *given);
  }
  hoist(body);
  Inserter builder(*loop.graph, loop.position);
  Values results(body.outputs().begin() + 1, body.outputs().end());
  for (size_t index = states; index < results.size(); ++index) results[index] = builder.unsqueeze(results[index], {0});
  replace_node(session, kName, loop, results);
}

}  // namespace

void inline_loops(Session& session) {
  rewrite_control_flow(session, [&](Node& node) {
    const auto body = node.op == Op::Loop ? body_of(node) : std::nullopt;
    if (!body || carries_optional(node) || !std::ranges::all_of(node.outputs, may_forward)) return;
    const Dim trips = trip_count(node);
    const auto has_rank = [&](size_t index) { return body->graph->inputs[index].value->rank() >= 0; };
    if (trips == 0) skip_loop(session, node, body->states);
    if (trips == 1 && has_rank(0) && has_rank(1)) run_body_once(session, node, body->states);
  });
}

}  // namespace onnxslim
