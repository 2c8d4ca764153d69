#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/reports/documents.h"
#include "apps/terminal/text.h"

namespace onnxslim {
namespace {

std::string field(std::string_view content) {
  const std::string text = printable(content);
  const size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && std::string_view("=+-@").contains(text[first]);
  std::string quoted = is_formula ? "\"'" : "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

// Types and shapes are spelt as NumPy and Python do.
std::string dtype_text(const Type& type) {
  if (type.kind != TypeKind::Tensor || type.dtype == DType::Undefined) return {};
  if (type.dtype == DType::Float) return "float32";
  return type.dtype == DType::Double ? "float64" : std::string(name_of(type.dtype));
}

std::string shape_text(const Type& type) {
  if (!type.shape) return {};
  std::vector<std::string> dims;
  for (const Dim dim : *type.shape) dims.push_back(dim.is_constant() ? to_string(dim) : "'" + to_string(dim) + "'");
  return fmt::format("({}{})", fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
}

}  // namespace

std::string csv_of_nodes(Model& model) {
  std::string text = "NodeName,OpType,OutputDtype,OutputShape\r\n";
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (const Node* node : graph.sorted_nodes()) {
      std::string labels = field(node->name) + ',' + field(node->type);
      for (const Value* output : node->outputs) {
        if (output == nullptr) continue;
        text += fmt::format("{},{},{}\r\n", labels, dtype_text(output->type), field(shape_text(output->type)));
        labels = ",";
      }
    }
  });
  return text;
}

}  // namespace onnxslim
