#include "lib/io/outputs.h"

#include <unordered_map>

namespace onnxslim {
namespace {

constexpr uint64_t kMaxCopiedBytes = 1024;

/// The Identity behind an output, if it has nothing that one added by writing would lack.
Node* plain_identity(const Graph& graph, const Value& output) {
  Node* node = output.producer;
  const bool is_plain = node && node->op == Op::Identity && node->graph == &graph && !node->kept &&
                        node->name.empty() && node->extra.empty() && output.uses().size() == 1;
  return is_plain ? node : nullptr;
}

void settle(Graph& graph) {
  std::unordered_map<const Value*, std::string_view> names;
  for (const GraphInput& input : graph.inputs) names[input.value] = input.port.name;
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const std::string_view port = graph.output_ports[index].name;
    const auto is_taken = [&](const Value* value) {
      const auto name = names.find(value);
      return value->graph != &graph || (name != names.end() && name->second != port);
    };
    Node* identity = plain_identity(graph, *graph.outputs()[index]);
    if (identity && is_taken(identity->input(0)) && !is_worth_copying(*identity->input(0))) {
      graph.output_node->set_input(index, identity->input(0));
      graph.erase(*identity);
    }
    const Value* value = graph.outputs()[index];
    if (is_taken(value) && is_worth_copying(*value))
      graph.output_node->set_input(index, graph.add_constant(value->constant));
    names.try_emplace(graph.outputs()[index], port);
  }
}

}  // namespace

bool is_worth_copying(const Value& value) {
  return value.constant && value.constant->byte_size() <= kMaxCopiedBytes && value.graph->model->ir_version >= 4;
}

void settle_outputs(Model& model) { for_each_graph(model.graph(), settle); }

}  // namespace onnxslim
