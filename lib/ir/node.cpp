#include "lib/ir/node.h"

#include <algorithm>

#include "lib/ir/graph.h"

namespace onnxslim {

Node* Value::only_reader() const {
  if (uses_.empty()) return nullptr;
  Node* first = uses_.front().node;
  return std::ranges::all_of(uses_, [&](const Use& use) { return use.node == first; }) ? first : nullptr;
}

Node* Value::first_reader() const {
  const auto first = std::ranges::min_element(uses_, {}, [](const Use& use) { return use.node->position; });
  return first == uses_.end() ? nullptr : first->node;
}

bool Value::is_graph_output() const {
  return std::ranges::any_of(uses_, [](const Use& use) { return use.node->op == Op::GraphOutput; });
}

void set_attribute(Attributes& attributes, std::string_view name, AttributeValue value) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  if (found == attributes.end()) {
    attributes.push_back({.name = std::string(name), .value = std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

void remove_attribute(Attributes& attributes, std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

void Node::link(size_t index) {
  Value* value = inputs_[index];
  if (value == nullptr || graph == nullptr) return;
  if (value->producer) graph->doubt_order();
  use_slots_.resize(inputs_.size());
  use_slots_[index] = static_cast<uint32_t>(value->uses_.size());
  value->uses_.push_back({.node = this, .index = static_cast<uint32_t>(index)});
}

void Node::unlink(size_t index) {
  Value* value = inputs_[index];
  if (value == nullptr || graph == nullptr) return;
  const Use last = value->uses_.back();
  const uint32_t slot = use_slots_[index];
  value->uses_[slot] = last;
  last.node->use_slots_[last.index] = slot;
  value->uses_.pop_back();
}

void Node::set_input(size_t index, Value* value) {
  if (index >= inputs_.size()) inputs_.resize(index + 1);
  unlink(index);
  inputs_[index] = value;
  link(index);
}

void Node::set_inputs(std::vector<Value*> values) {
  for (size_t index = 0; index < inputs_.size(); ++index) unlink(index);
  inputs_ = std::move(values);
  for (size_t index = 0; index < inputs_.size(); ++index) link(index);
}

int64_t Node::int_or(std::string_view attribute_name, int64_t fallback) const {
  const auto* value = find<int64_t>(attribute_name);
  return value ? *value : fallback;
}

float Node::float_or(std::string_view attribute_name, float fallback) const {
  const auto* value = find<float>(attribute_name);
  return value ? *value : fallback;
}

std::string_view Node::string_or(std::string_view attribute_name, std::string_view fallback) const {
  const auto* value = find<std::string>(attribute_name);
  return value ? *value : fallback;
}

Ints Node::ints_or(std::string_view attribute_name, Ints fallback) const {
  const auto* value = find<Ints>(attribute_name);
  if (value) return *value;
  return fallback;
}

Graph* Node::subgraph(std::string_view attribute_name) const {
  const auto* value = find<Graph*>(attribute_name);
  return value ? *value : nullptr;
}

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> found;
  if (op != Op::If && op != Op::Loop && op != Op::Scan && op != Op::SequenceMap && op != Op::Other) return found;
  for (const Attribute& attribute : attributes) {
    if (const auto* one = std::get_if<Graph*>(&attribute.value)) found.push_back(*one);
    if (const auto* many = std::get_if<std::vector<Graph*>>(&attribute.value)) found.append_range(*many);
  }
  return found;
}

std::string Node::describe() const {
  if (!name.empty()) return type + " node '" + name + "'";
  if (output() && !output()->name.empty()) return type + " node that makes '" + output()->name + "'";
  return "unnamed " + type + " node";
}

void replace_all_uses(Value& old, Value& replacement) {
  while (&old != &replacement && !old.uses().empty()) {
    const Use use = old.uses().back();
    use.node->set_input(use.index, &replacement);
  }
}

}  // namespace onnxslim
