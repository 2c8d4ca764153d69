#include "tests/support/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace onnxslim::test {
namespace {

constexpr int64_t kMaxShown = 12;

std::string show(int64_t number) {
  if (number == INT64_MAX) return "max";
  return number == INT64_MIN ? "min" : std::to_string(number);
}

std::string show(double number) { return fmt::format("{:.5g}", number); }
std::string show(float number) { return show(double{number}); }
std::string show(const std::string& text) { return '"' + text + '"'; }

template <typename T>
std::string show_all(const std::vector<T>& items) {
  std::string text;
  for (const T& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

std::string show(const Tensor& tensor) {
  std::string type = fmt::format("{}[{}]", name_of(tensor.dtype), fmt::join(tensor.dims, ","));
  if (tensor.count() > kMaxShown || !is_numeric(tensor.dtype)) return type;
  const std::string numbers = is_float(tensor.dtype) ? show_all(tensor.to_doubles()) : show_all(tensor.to_ints());
  const bool plain = tensor.dtype == DType::Float || tensor.dtype == DType::Int64;
  if (!plain || tensor.dims.size() > 1) return type + '{' + numbers + '}';
  return tensor.dims.empty() ? numbers : '[' + numbers + ']';
}

class Lister {
 public:
  std::string list(Graph& graph, const std::string& indent) {
    for (const GraphInput& input : graph.inputs) assign(input.value, input.port.name);
    for (size_t index = 0; index < graph.outputs().size(); ++index) {
      const Value* value = graph.outputs()[index];
      if (value->producer && value->graph == &graph && !names_.contains(value)) {
        assign(value, graph.output_ports[index].name);
      }
    }
    std::string text;
    for (const Node* node : graph.sorted_nodes()) text += line(*node, indent);
    for (size_t index = 0; index < graph.outputs().size(); ++index) {
      const std::string& port = graph.output_ports[index].name;
      const std::string value = name(graph.outputs()[index]);
      if (value != port) text += fmt::format("{}{} = {}\n", indent, port, value);
    }
    return text;
  }

 private:
  void assign(const Value* value, const std::string& text) {
    names_[value] = text;
    taken_.insert(text);
  }

  std::string name(const Value* value) {
    if (!value) return "\"\"";
    if (value->constant) return show(*value->constant);
    if (!names_.contains(value)) {
      const bool usable = !value->name.empty() && !taken_.contains(value->name);
      assign(value, usable ? value->name : fmt::format("_{}", ++unnamed_));
    }
    return names_[value];
  }

  std::string names(const std::vector<Value*>& values) {
    std::string text;
    for (const Value* value : values) text += (text.empty() ? "" : ", ") + name(value);
    return text;
  }

  std::string line(const Node& node, const std::string& indent) {
    Attributes attributes = node.attributes;
    std::ranges::sort(attributes, {}, &Attribute::name);
    const std::string outputs = names(node.outputs);
    std::vector<std::string> settings;
    std::string bodies;
    for (const Attribute& attribute : attributes) {
      std::visit(
          [&]<typename T>(const T& value) {
            if constexpr (std::is_same_v<T, Graph*>) {
              bodies += fmt::format("{}  {}:\n{}", indent, attribute.name, list(*value, indent + "    "));
            } else if constexpr (std::is_same_v<T, TensorPtr>) {
              settings.push_back(attribute.name + " = " + show(*value));
            } else if constexpr (std::is_same_v<T, OpaqueAttribute> || std::is_same_v<T, std::vector<Graph*>>) {
              settings.push_back(attribute.name);
            } else if constexpr (requires { show(value); }) {
              settings.push_back(attribute.name + " = " + show(value));
            } else {
              settings.push_back(attribute.name + " = [" + show_all(value) + ']');
            }
          },
          attribute.value);
    }
    return fmt::format("{}{} = {}{}{}({})\n{}", indent, outputs, node.domain.empty() ? "" : node.domain + '.',
                       node.type, settings.empty() ? "" : fmt::format("<{}>", fmt::join(settings, ", ")),
                       names(node.inputs()), bodies);
  }

  std::unordered_map<const Value*, std::string> names_;
  std::set<std::string> taken_;
  int unnamed_ = 0;
};

}  // namespace

std::string list_nodes(Model& model) { return Lister().list(model.graph(), ""); }

}  // namespace onnxslim::test
