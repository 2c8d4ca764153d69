#include "passes/surgery.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "lib/error.h"
#include "lib/suggest.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

void freeze_initializers(Graph& graph) {
  for (const GraphInput& input : graph.inputs) {
    if (input.default_value) replace_all_uses(*input.value, *graph.add_constant(input.default_value, input.port.name));
  }
  std::erase_if(graph.inputs, [](const GraphInput& input) { return input.default_value != nullptr; });
}

std::map<std::string, Value*> values_by_name(const Graph& graph) {
  std::map<std::string, Value*> values;
  const auto add = [&](const std::vector<Value*>& list) {
    for (Value* value : list) {
      if (value) values.emplace(value->name, value);
    }
  };
  for (const GraphInput& input : graph.inputs) values.emplace(input.port.name, input.value);
  for (const Node* node : graph.nodes()) {
    add(node->inputs());
    add(node->outputs);
    add(captured_values(*node));
  }
  add(graph.outputs());
  return values;
}

void erase_unread_nodes(Graph& graph) {
  const std::vector<Node*> nodes = graph.sorted_nodes();
  const auto is_unread = [](const Value* value) { return value == nullptr || value->uses().empty(); };
  for (size_t index = nodes.size(); index-- > 0;) {
    if (std::ranges::all_of(nodes[index]->outputs, is_unread)) graph.erase(*nodes[index]);
  }
}

// Cuts an inferred graph.
class Cutter {
 public:
  explicit Cutter(Graph& graph) : graph_(graph), values_(values_by_name(graph)) {}

  void cut_outputs(const std::vector<Cut>& cuts) {
    const std::vector<Port> old_ports = std::exchange(graph_.output_ports, {});
    graph_.output_node->set_inputs({});
    for (const Cut& cut : cuts) {
      if (std::ranges::contains(graph_.output_ports, cut.name, &Port::name)) continue;
      Value* value = &find(cut.name);
      const auto old_port = std::ranges::find(old_ports, cut.name, &Port::name);
      Port port = old_port == old_ports.end() ? port_for(*value, cut) : *old_port;
      if (needs_cast(port, cut)) {
        if (!value->producer && !value->constant) throw Error("'" + cut.name + "' is an input, and keeps its type");
        value = add_cast(value, cut.dtype);
        port.type.dtype = cut.dtype;
      }
      graph_.add_output(std::move(port), value);
    }
  }

  /// Returns the inputs that were not listed.
  std::vector<GraphInput> cut_inputs(const std::vector<Cut>& cuts) {
    std::vector<GraphInput> unlisted = std::exchange(graph_.inputs, {});
    for (const Cut& cut : cuts) {
      if (std::ranges::any_of(graph_.inputs, [&](const GraphInput& input) { return input.port.name == cut.name; }))
        continue;
      Value& old = find(cut.name);
      const auto old_input = std::ranges::find(unlisted, &old, &GraphInput::value);
      Port port = old_input == unlisted.end() ? port_for(old, cut) : old_input->port;
      if (old_input != unlisted.end()) unlisted.erase(old_input);
      const DType read_as = port.type.dtype;
      const bool is_cast = needs_cast(port, cut);
      if (is_cast) port.type.dtype = cut.dtype;
      Value* input = graph_.add_input(std::move(port));
      replace_all_uses(old, is_cast ? *add_cast(input, read_as) : *input);
    }
    return unlisted;
  }

  std::vector<std::string> warnings;

 private:
  Value& find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return *found->second;
    for (const Node* node : graph_.nodes()) {
      if (node->name != name || !node->output()) continue;
      throw Error(fmt::format("'{}' is a node; its output is '{}'", name, node->output()->name));
    }
    const size_t colon = name.rfind(':');
    if (colon != std::string::npos && values_.contains(name.substr(0, colon))) {
      throw Error(
          fmt::format("'{}' in '{}' is not a type such as fp16, fp32, int32 or bool", name.substr(colon + 1), name));
    }
    std::vector<std::string> names;
    names.reserve(values_.size());
    for (const auto& [known, value] : values_) names.push_back(known);
    throw Error(fmt::format("the main graph has no value named '{}'{}", name, suggestion(name, std::move(names))));
  }

  DeclaredType declare(const Type& type, const std::string& owner) {
    DeclaredType declared{.kind = type.kind, .dtype = type.dtype};
    if (type.element) declared.element.push_back(declare(*type.element, owner));
    if (!type.shape) return declared;
    std::vector<DeclaredDim>& dims = declared.shape.emplace();
    for (const Dim dim : *type.shape) {
      DeclaredDim spelt = declared_dim(dim);
      if (dim.is_symbolic() && spelt.name.empty()) {
        spelt.name = dim_names_.try_emplace(dim, fmt::format("{}_dim{}", owner, dims.size())).first->second;
      }
      dims.push_back(std::move(spelt));
    }
    return declared;
  }

  Port port_for(const Value& value, const Cut& cut) {
    Port port{.name = cut.name, .type = declare(value.type, cut.name)};
    if (port.type.kind == TypeKind::Unknown) port.type.kind = TypeKind::Tensor;
    if (port.type.kind == TypeKind::Tensor && port.type.dtype == DType::Undefined) {
      if (cut.dtype == DType::Undefined) {
        warnings.push_back(
            fmt::format("the type of '{0}' is not known: it is taken as float, unless you write {0}:TYPE", cut.name));
      }
      port.type.dtype = cut.dtype == DType::Undefined ? DType::Float : cut.dtype;
    }
    return port;
  }

  static bool needs_cast(const Port& port, const Cut& cut) {
    if (cut.dtype == DType::Undefined) return false;
    if (port.type.kind != TypeKind::Tensor) {
      throw Error(fmt::format("'{}' is {}, which cannot be cast", cut.name, to_string(port.type)));
    }
    return cut.dtype != port.type.dtype;
  }

  Value* add_cast(Value* value, DType to) {
    Node& cast = graph_.model->new_node(graph_, Op::Cast, {value}, {{"to", static_cast<int64_t>(to)}});
    graph_.insert(cast, value->producer ? value->producer->position : 0);
    return cast.output();
  }

  Graph& graph_;
  std::map<std::string, Value*> values_;
  std::unordered_map<Dim, std::string, DimHash> dim_names_;  // So that equal dims get one name.
};

void restore_needed_inputs(Graph& graph, const std::vector<GraphInput>& unlisted) {
  for (const GraphInput& input : unlisted) {
    if (input.value->uses().empty()) continue;
    if (!input.default_value) {
      throw Error(fmt::format("{} still needs input '{}': add it to --inputs, or cut the outputs too",
                              input.value->uses().front().node->op == Op::GraphOutput
                                  ? "an output"
                                  : input.value->uses().front().node->describe(),
                              input.port.name));
    }
    graph.inputs.push_back(input);
  }
}

}  // namespace

std::vector<std::string> operate(Model& model, const Surgery& surgery) {
  Graph& graph = model.graph();
  std::vector<std::string> warnings;
  if (surgery.freeze_initializers) freeze_initializers(graph);
  if (!surgery.inputs.empty() || !surgery.outputs.empty()) {
    infer_model(model);
    Cutter cutter(graph);
    std::vector<GraphInput> unlisted;
    if (!surgery.outputs.empty()) cutter.cut_outputs(surgery.outputs);
    if (!surgery.inputs.empty()) unlisted = cutter.cut_inputs(surgery.inputs);
    erase_unread_nodes(graph);
    restore_needed_inputs(graph, unlisted);
    warnings = std::move(cutter.warnings);
  }
  if (!surgery.input_shapes.empty()) set_input_shapes(model, surgery.input_shapes);
  if (surgery.inputs.empty() && !surgery.outputs.empty()) {
    std::erase_if(graph.inputs, [](const GraphInput& input) { return input.value->uses().empty(); });
  }
  model.forget_inference();
  return warnings;
}

std::unordered_set<std::string> value_names(const Model& model) {
  std::unordered_set<std::string> names;
  for (const auto& [name, value] : values_by_name(model.graph())) names.insert(name);
  return names;
}

}  // namespace onnxslim
