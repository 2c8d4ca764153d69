#include "tests/fuzz/protos.h"

#include <onnx/defs/attr_proto_util.h>

#include <algorithm>
#include <functional>
#include <set>

#include "lib/io/proto.h"

namespace onnxslim::fuzz {

int opset_of(const onnx::ModelProto& model) {
  for (const auto& import : model.opset_import()) {
    if (import.domain().empty()) return static_cast<int>(import.version());
  }
  return 0;
}

std::vector<onnx::GraphProto*> graphs_in(onnx::GraphProto& graph) {
  std::vector graphs{&graph};
  for (size_t index = 0; index < graphs.size(); ++index) {
    for (auto& node : *graphs[index]->mutable_node()) {
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) graphs.push_back(attribute.mutable_g());
      }
    }
  }
  return graphs;
}

std::vector<onnx::NodeProto*> nodes_in(onnx::GraphProto& graph) {
  std::vector<onnx::NodeProto*> nodes;
  for (auto* part : graphs_in(graph)) {
    for (auto& node : *part->mutable_node()) nodes.push_back(&node);
  }
  return nodes;
}

std::vector<onnx::TensorProto*> tensors_in(onnx::GraphProto& graph) {
  std::vector<onnx::TensorProto*> tensors;
  for (auto* part : graphs_in(graph)) {
    for (auto& tensor : *part->mutable_initializer()) tensors.push_back(&tensor);
  }
  for (auto* node : nodes_in(graph)) {
    for (auto& attribute : *node->mutable_attribute()) {
      if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
    }
  }
  return tensors;
}

onnx::ModelProto with_all_outputs(onnx::ModelProto model) {
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.clear_output();
  graph.clear_value_info();
  for (const auto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) graph.add_output()->set_name(name);
    }
  }
  return model;
}

bool is_read(onnx::GraphProto& graph, const std::string& name) {
  return std::ranges::any_of(graphs_in(graph), [&](const onnx::GraphProto* part) {
    return std::ranges::contains(part->output(), name, &onnx::ValueInfoProto::name) ||
           std::ranges::any_of(part->node(),
                               [&](const auto& node) { return std::ranges::contains(node.input(), name); });
  });
}

std::string fresh_name(onnx::GraphProto& graph) {
  std::set<std::string_view> taken;
  for (const auto* part : graphs_in(graph)) {
    for (const auto& input : part->input()) taken.insert(input.name());
    for (const auto& tensor : part->initializer()) taken.insert(tensor.name());
    for (const auto& node : part->node()) taken.insert(node.output().begin(), node.output().end());
  }
  for (size_t number = taken.size();; ++number) {
    if (std::string name = "m" + std::to_string(number); !taken.contains(name)) return name;
  }
}

onnx::NodeProto& insert_node(onnx::GraphProto& graph, int position, const std::string& op, const Names& inputs,
                             const Names& outputs) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.mutable_output()->Assign(outputs.begin(), outputs.end());
  for (int index = graph.node_size() - 1; index > position; --index)
    graph.mutable_node()->SwapElements(index, index - 1);
  return node;
}

bool has_flag(const onnx::NodeProto& node, std::string_view name) {
  return std::ranges::any_of(node.attribute(),
                             [&](const auto& attribute) { return attribute.name() == name && attribute.i() != 0; });
}

void set_attribute(onnx::NodeProto& node, const std::string& name, const AttributeValue& value) {
  auto attribute = std::visit(
      [&]<typename T>(const T& held) {
        return onnx::MakeAttribute(name, std::conditional_t<std::is_same_v<T, double>, float, T>(held));
      },
      value);
  erase_where(*node.mutable_attribute(), [&](const auto& old) { return old.name() == name; });
  *node.add_attribute() = std::move(attribute);
}

onnx::TensorProto make_tensor(DType dtype, const Ints& dims, const std::vector<double>& values) {
  if (is_float(dtype)) return to_proto(*tensor_from_doubles(dtype, dims, values));
  return to_proto(*tensor_from_ints(dtype, dims, Ints(values.begin(), values.end())));
}

onnx::TensorProto make_ints(const Ints& dims, const Ints& values) {
  return to_proto(*tensor_from_ints(DType::Int64, dims, values));
}

onnx::TypeProto make_type(DType dtype, const Ints& dims) {
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(dtype));
  auto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const int64_t size : dims) {
    auto& dim = *shape.add_dim();
    if (size >= 0) dim.set_dim_value(size);
  }
  return type;
}

DType dtype_of(const onnx::ValueInfoProto& value) { return dtype_from_number(value.type().tensor_type().elem_type()); }

int64_t product(const Ints& dims) { return std::ranges::fold_left(dims, int64_t{1}, std::multiplies()); }

}  // namespace onnxslim::fuzz
