#include "tests/support/exposure.h"

#include <algorithm>

#include "lib/ops/control_flow.h"
#include "lib/ops/inserter.h"

namespace onnxslim::test {
namespace {

Port trace_port(const Graph& graph, const std::string& role) {
  return {.name = "trace_" + role + std::to_string(graph.id),
          .type = {.kind = TypeKind::Tensor, .dtype = DType::Int64, .shape = std::vector<DeclaredDim>(1)}};
}

Value* add_result(Node& node, size_t index) {
  Value& result = node.graph->model->new_value(*node.graph);
  result.producer = &node;
  node.outputs.insert(node.outputs.begin() + index, &result);
  return &result;
}

Values computed_values(Graph& graph) {
  Values values;
  for (const Node* node : graph.sorted_nodes()) values.append_range(node->outputs);
  std::erase(values, nullptr);
  return values;
}

bool has_traced_elements(DType dtype) { return dtype == DType::Int64 || dtype == DType::Int32 || dtype == DType::Bool; }

}  // namespace

Exposure::Exposure(Model& model) : model_(model) {
  Graph& graph = model.graph();
  Values outputs = computed_values(graph);
  exposed_.assign_range(outputs);
  Inserter builder(graph);
  Values traces = traces_inside(graph);
  traces.push_back(builder.ints({-1}));
  outputs.push_back(builder.concat(traces, 0));

  graph.output_node->set_inputs({});
  graph.output_ports.clear();
  for (Value* value : outputs) graph.add_output({.name = "exposed_" + std::to_string(value->id)}, value);
}

Values Exposure::traces_inside(Graph& graph) {
  Values traces;
  for (Node* node : graph.sorted_nodes()) {
    if (const auto branches = branches_of(*node)) {
      for (Graph* branch : node->subgraphs()) branch->add_output(trace_port(*branch, "out"), trace_of(*branch));
      traces.push_back(add_result(*node, node->outputs.size()));
    } else if (const auto body = body_of(*node); body && node->op == Op::Loop) {
      Graph& inside = *body->graph;
      Value* of_iteration = trace_of(inside);
      Values results = inside.outputs();
      const size_t place = body->first_result + body->states;
      Value* so_far = inside.add_input(trace_port(inside, "in"));
      results.insert(results.begin() + place, Inserter(inside).concat({so_far, of_iteration}, 0));
      inside.output_node->set_inputs(results);
      inside.output_ports.insert(inside.output_ports.begin() + place, trace_port(inside, "out"));
      node->set_input(body->first_state + body->states, Inserter(graph).ints({}));
      traces.push_back(add_result(*node, body->states));
    }
  }
  return traces;
}

/// For each tensor: its rank, its dims and perhaps its elements.
Value* Exposure::trace_of(Graph& subgraph) {
  Values values;
  for (const GraphInput& input : subgraph.inputs) values.push_back(input.value);
  values.append_range(computed_values(subgraph));
  const Values inner = traces_inside(subgraph);

  Inserter builder(subgraph);
  Values parts{builder.ints({std::ssize(traced_)})};
  GraphRun& traced = traced_.emplace_back(&subgraph);
  for (Value* value : values) {
    if (value->type.kind != TypeKind::Tensor) continue;
    traced.observations.push_back({.value = value});
    Value* dims = builder.add(Op::Shape, {value});
    parts.insert(parts.end(), {builder.add(Op::Shape, {dims}), dims});
    if (!has_traced_elements(value->dtype())) continue;
    parts.push_back(builder.add(Op::Reshape, {builder.cast(value, DType::Int64), builder.ints({-1})}));
  }
  parts.append_range(inner);
  return builder.concat(parts, 0);
}

std::vector<GraphRun> Exposure::read(const Feed& feed, const Results& results) const {
  std::vector<GraphRun> runs{{.graph = &model_.graph()}};
  for (const GraphInput& input : model_.graph().inputs) {
    const auto given = feed.find(input.port.name);
    if (given != feed.end()) runs[0].observations.push_back({input.value, given->second});
    if (given == feed.end() && input.default_value) runs[0].observations.push_back({input.value, input.default_value});
  }
  for (size_t index = 0; index < exposed_.size(); ++index) {
    runs[0].observations.push_back({exposed_[index], results[index]});
  }

  const Ints trace = results.back().tensor->to_ints();
  auto next = trace.begin();
  const auto take = [&](int64_t count) {
    next += count;
    return Ints(next - count, next);
  };
  while (*next >= 0) {
    for (Observation& seen : runs.emplace_back(traced_[*next++]).observations) {
      const Tensor outline{.dtype = seen.value->dtype(), .dims = take(*next++)};
      seen.actual = has_traced_elements(outline.dtype)
                        ? tensor_from_ints(outline.dtype, outline.dims, take(outline.count()))
                        : std::make_shared<const Tensor>(outline);
    }
  }
  return runs;
}

}  // namespace onnxslim::test
