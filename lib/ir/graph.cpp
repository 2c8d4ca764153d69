#include "lib/ir/graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "lib/error.h"
#include "lib/ir/model.h"

namespace onnxslim {
namespace {

// While sorting, `position` marks each node's state until it takes its new index.
constexpr uint32_t kUnvisited = UINT32_MAX;
constexpr uint32_t kOpen = UINT32_MAX - 1;

void collect_captures(const Graph& graph, std::vector<Value*>& captures) {
  const auto note = [&](const std::vector<Value*>& values) {
    for (Value* value : values) {
      if (value && value->graph != &graph) captures.push_back(value);
    }
  };
  for (const Node* node : graph.nodes()) {
    note(node->inputs());
    note(captured_values(*node));
  }
  note(graph.outputs());
}

// Depth first with a stack of its own, as a graph can be deeper than the call stack.
void place_after_producers(Node& start, std::vector<Node*>& stack, std::vector<Node*>& order) {
  const auto push_producers = [&](const std::vector<Value*>& values) {
    for (size_t index = values.size(); index-- > 0;) {
      Node* producer = values[index] ? values[index]->producer : nullptr;
      if (producer == nullptr || producer->graph != start.graph) continue;
      if (producer->position == kOpen) throw Error("the graph has a cycle through " + producer->describe());
      if (producer->position == kUnvisited) stack.push_back(producer);
    }
  };
  stack.push_back(&start);
  while (!stack.empty()) {
    Node* node = stack.back();
    if (node->position == kUnvisited) {
      node->position = kOpen;
      push_producers(captured_values(*node));
      push_producers(node->inputs());
      continue;
    }
    stack.pop_back();
    if (node->position == kOpen) {
      node->position = static_cast<uint32_t>(order.size());
      order.push_back(node);
    }
  }
}

}  // namespace

Value* Graph::add_input(Port port, TensorPtr default_value) {
  Value& value = model->new_value(*this, port.name);
  inputs.push_back({.port = std::move(port), .value = &value, .default_value = std::move(default_value)});
  return &value;
}

void Graph::add_output(Port port, Value* value) {
  output_node->set_input(output_ports.size(), value);
  output_ports.push_back(std::move(port));
}

Value* Graph::add_constant(TensorPtr tensor, std::string constant_name) {
  Value& value = model->new_value(*this, std::move(constant_name));
  value.type = Type::tensor(tensor->dtype, to_shape(tensor->dims));
  value.constant = std::move(tensor);
  return &value;
}

void Graph::insert(Node& node, uint32_t position) {
  node.graph = this;
  node.position = position;
  for (size_t index = 0; index < node.inputs().size(); ++index) node.link(index);
  for (Value* output : node.outputs) {
    if (output) output->graph = this;
  }
  for (Graph* subgraph : node.subgraphs()) subgraph->owner = &node;
  nodes_.push_back(&node);
  if (!node.subgraphs().empty()) owners_.push_back(&node);
  doubt_order();
}

void Graph::detach(Node& node) {
  for (size_t index = 0; index < node.inputs().size(); ++index) node.unlink(index);
  if (node.graph == this) node.graph = nullptr;
  is_sorted_ = false;
}

void Graph::erase(Node& node) {
  detach(node);
  for (Graph* subgraph : node.subgraphs()) {
    if (subgraph->owner != &node) continue;  // Its replacement has taken it over.
    subgraph->detach(*subgraph->output_node);
    for (Node* inner : subgraph->nodes()) subgraph->erase(*inner);
  }
}

void Graph::doubt_order() {
  for (Graph* graph = this; graph; graph = graph->parent()) graph->is_sorted_ = false;
}

std::vector<Node*> Graph::still_here(const std::vector<Node*>& listed) const {
  std::vector<Node*> present = listed;
  if (!is_sorted_) std::erase_if(present, [&](const Node* node) { return node->graph != this; });
  return present;
}

std::vector<Node*> Graph::nodes() const { return still_here(nodes_); }

std::vector<Node*> Graph::owners() const { return still_here(owners_); }

std::vector<Node*> Graph::sorted_nodes() {
  if (is_sorted_) return nodes_;
  std::vector<std::pair<uint32_t, Node*>> wished;
  wished.reserve(nodes_.size());
  owners_ = owners();
  for (Node* node : nodes_) {
    if (node->graph == this) wished.emplace_back(std::exchange(node->position, kUnvisited), node);
  }
  const auto position = &std::pair<uint32_t, Node*>::first;
  if (!std::ranges::is_sorted(wished, {}, position)) std::ranges::stable_sort(wished, {}, position);
  nodes_.clear();
  std::vector<Node*> stack;
  for (Node* node : wished | std::views::values) place_after_producers(*node, stack, nodes_);
  std::ranges::sort(owners_, {}, &Node::position);
  output_node->position = static_cast<uint32_t>(nodes_.size());
  is_sorted_ = true;
  return nodes_;
}

std::vector<Value*> captured_values(const Node& node) {
  std::vector<Value*> captures;
  for (const Graph* subgraph : node.subgraphs()) collect_captures(*subgraph, captures);
  return captures;
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const Node* node : graph.owners()) {
    for (Graph* subgraph : node->subgraphs()) for_each_graph(*subgraph, visit);
  }
}

void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node* node : graph.nodes()) {
    visit(*node);
    for (const Graph* subgraph : node->subgraphs()) for_each_node(*subgraph, visit);
  }
}

}  // namespace onnxslim
