#include "passes/statistics.h"

#include <algorithm>
#include <unordered_set>

#include "lib/io/plan.h"

namespace onnxslim {
namespace {

// Only the plan of the file knows, but making one is dear, and an output that its own graph computes once needs none.
int64_t identities_added_on_export(Model& model) {
  bool may_need_any = false;
  for_each_graph(model.graph(), [&](const Graph& graph) {
    std::unordered_set<const Value*> seen;
    for (const Value* value : graph.outputs()) {
      may_need_any = may_need_any || !value->producer || value->graph != &graph || !seen.insert(value).second;
    }
  });
  if (!may_need_any) return 0;
  const Plan plan(model);
  int64_t count = 0;
  for_each_graph(model.graph(), [&](const Graph& graph) {
    count += std::ranges::count(plan.of(graph).outputs, OutputForm::Identity, &PlannedOutput::form);
  });
  return count;
}

void add_interface(const Graph& graph, Statistics& statistics) {
  for (const GraphInput& input : graph.inputs) {
    if (input.default_value) {
      ++statistics.overridable_initializers;
      statistics.parameters += input.default_value->count();
    } else {
      statistics.inputs.push_back({input.port.name, to_string(input.port.type)});
    }
  }
  for (const Port& port : graph.output_ports) statistics.outputs.push_back({port.name, to_string(port.type)});
}

Dim dim_at(const Value* value, int64_t axis) {
  if (value == nullptr) return {};
  if (axis < 0) axis += value->rank();
  return axis >= 0 && axis < value->rank() ? (*value->shape())[axis] : Dim();
}

Dim elements_from(const Value* value, int64_t axis = 0) {
  if (value == nullptr || value->rank() < axis) return {};
  return product(std::span(*value->shape()).subspan(axis));
}

// One for each combination of the equation's letters.
Dim einsum_work(const Node& node) {
  std::string equation(node.string_or("equation", ""));
  std::erase(equation, ' ');
  std::map<char, Dim> sizes;
  Dim batch = 1;
  size_t operand = 0;
  int64_t axis = 0;
  const std::string terms = equation.substr(0, equation.find('-')) + ',';
  for (size_t at = 0; at < terms.size(); ++at) {
    const Value* value = node.input(operand);
    if (value == nullptr) return {};
    if (terms[at] == ',') {
      ++operand;
      axis = 0;
    } else if (terms[at] != '.') {
      Dim& size = sizes.try_emplace(terms[at], 1).first->second;
      size = broadcast(size, dim_at(value, axis++));
    } else {
      at += 2;
      if (at >= terms.size()) return {};
      const int64_t letters_after = static_cast<int64_t>(terms.find(',', at) - at) - 1;
      Dim covered = value->shape() ? Dim(1) : Dim();
      while (axis < value->rank() - letters_after) covered = covered * dim_at(value, axis++);
      batch = max(batch, covered);
    }
  }
  for (const auto& [letter, size] : sizes) batch = batch * size;
  return batch;
}

Dim attention_work(const Node& node) {
  const Dim past = node.input(4) ? dim_at(node.input(4), -2) : 0;
  return (elements_from(node.input(0)) + elements_from(node.output())) * (dim_at(node.input(1), -2) + past);
}

}  // namespace

Dim multiply_accumulates(const Node& node) {
  switch (node.op) {
    case Op::Conv:
    case Op::ConvInteger:
    case Op::DeformConv:
      return elements_from(node.output()) * elements_from(node.input(1), 1);
    case Op::QLinearConv:
      return elements_from(node.output()) * elements_from(node.input(3), 1);
    case Op::ConvTranspose:
      return elements_from(node.input(0)) * elements_from(node.input(1), 1);
    case Op::MatMul:
    case Op::MatMulInteger:
    case Op::QLinearMatMul:
      return elements_from(node.output()) * dim_at(node.input(0), -1);
    case Op::Gemm:
      return elements_from(node.input(0)) * dim_at(node.output(), 1);
    case Op::RNN:
    case Op::GRU:
    case Op::LSTM:
      return dim_at(node.input(0), 0) * dim_at(node.input(0), 1) *
             (elements_from(node.input(1)) + elements_from(node.input(2)));
    case Op::Einsum:
      return node.inputs().size() > 1 ? einsum_work(node) : 0;
    case Op::Attention:
      return attention_work(node);
    default:
      return node.type == "MatMulNBits" ? elements_from(node.output()) * dim_at(node.input(0), -1) : 0;
  }
}

std::string qualified_type(const Node& node) { return node.domain.empty() ? node.type : node.domain + "." + node.type; }

Statistics statistics_of(Model& model) {
  Statistics statistics{.ir_version = model.ir_version, .bytes = model.original_size};
  for (const OpsetImport& opset : model.opsets) {
    statistics.opsets[opset.domain.empty() ? "ai.onnx" : opset.domain] = opset.version;
  }
  add_interface(model.graph(), statistics);

  std::vector<bool> counted(model.value_id_limit());
  const auto count_constants = [&](const std::vector<Value*>& values) {
    for (const Value* value : values) {
      if (value == nullptr || !value->constant || counted[value->id]) continue;
      counted[value->id] = true;
      statistics.parameters += value->constant->count();
    }
  };
  for_each_graph(model.graph(), [&](const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      ++statistics.operators[qualified_type(*node)];
      count_constants(node->inputs());
    }
    count_constants(graph.outputs());
  });
  if (const int64_t added = identities_added_on_export(model)) statistics.operators["Identity"] += added;
  for (const auto& [type, count] : statistics.operators) statistics.nodes += count;
  return statistics;
}

std::optional<int64_t> multiply_accumulates(const Model& model) {
  Dim total = 0;
  for_each_node(model.graph(), [&](const Node& node) {
    const Dim work = multiply_accumulates(node);
    total = node.graph == &model.graph() || work == 0 ? total + work : Dim();
  });
  return total.constant();
}

}  // namespace onnxslim
