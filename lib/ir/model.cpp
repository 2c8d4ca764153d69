#include "lib/ir/model.h"

#include <algorithm>

#include "lib/dim/dim_table.h"

namespace onnxslim {

Model::Model() : dims_(std::make_unique<DimTable>()) { new_graph(); }
Model::~Model() = default;

int Model::opset(std::string_view domain) const {
  const auto found = std::ranges::find(opsets, domain, &OpsetImport::domain);
  return found == opsets.end() ? 0 : static_cast<int>(std::clamp<int64_t>(found->version, 0, INT32_MAX));
}

void Model::forget_inference() {
  for (Value& value : values_) {
    if (value.constant) continue;  // Its type holds no symbol.
    value.type = {};
    value.type_epoch = 0;
  }
  dims_ = std::make_unique<DimTable>();
}

Node& Model::new_node(Graph& graph, Op op, std::vector<Value*> inputs, Attributes attributes, size_t output_count) {
  Node& node = nodes_.emplace_back();
  node.id = static_cast<uint32_t>(nodes_.size() - 1);
  node.op = op;
  node.type = info_of(op).name;
  node.attributes = std::move(attributes);
  node.set_inputs(std::move(inputs));
  node.outputs.resize(output_count);
  for (Value*& output : node.outputs) {
    output = &new_value(graph);
    output->producer = &node;
  }
  return node;
}

Value& Model::new_value(Graph& graph, std::string name) {
  Value& value = values_.emplace_back();
  value.id = static_cast<uint32_t>(values_.size() - 1);
  value.name = std::move(name);
  value.graph = &graph;
  return value;
}

Graph& Model::new_graph() {
  Graph& graph = graphs_.emplace_back();
  graph.model = this;
  graph.id = static_cast<uint32_t>(graphs_.size() - 1);
  graph.output_node = &new_node(graph, Op::GraphOutput, {}, {}, 0);
  graph.output_node->graph = &graph;
  return graph;
}

}  // namespace onnxslim
