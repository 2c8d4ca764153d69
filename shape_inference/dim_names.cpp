#include "shape_inference/dim_names.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace onnxslim {
namespace {

constexpr size_t kMaxNameLength = 48;

bool is_name_character(unsigned char character) { return std::isalnum(character) != 0 || character == '_'; }

/// As in "logits_dim1", or nothing if the port's name does not lend itself.
std::string name_after(const Port& port, size_t axis) {
  std::string name = port.name + "_dim" + std::to_string(axis);
  std::ranges::replace_if(name, std::not_fn(is_name_character), '_');
  return std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "" : name;
}

}  // namespace

bool is_placeholder_name(std::string name) {
  constexpr auto kPlaceholders = std::to_array<std::string_view>({"", "?", "*", "none", "unk", "unknown", "dynamic"});
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::contains(kPlaceholders, name) || name.starts_with('-');
}

DimNames::DimNames(Model& model) : table_(model.dims()) {
  const Graph& graph = model.graph();
  for (const GraphInput& input : graph.inputs) reserve_names(input.port.type);
  for (const Port& port : graph.output_ports) reserve_names(port.type);
  // Declared names go first, so that a second run adopts those that this one invents and writes on outputs.
  for (const bool may_invent : {false, true}) {
    for (const GraphInput& input : graph.inputs) name_port(input.port, input.value, true, may_invent);
    for (size_t index = 0; index < graph.outputs().size(); ++index) {
      name_port(graph.output_ports[index], graph.outputs()[index], false, may_invent);
    }
  }
}

void DimNames::reserve_names(const DeclaredType& type) {
  for (const DeclaredType& element : type.element) reserve_names(element);
  if (!type.shape) return;
  for (const DeclaredDim& dim : *type.shape) reserved_.insert(dim.name);
}

void DimNames::name_port(const Port& port, const Value* value, bool is_input, bool may_invent) {
  if (!value || !value->shape()) return;
  const Shape& shape = *value->shape();
  const bool aligned = port.type.shape && port.type.shape->size() == shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim dim = table_.resolve(shape[axis]);
    const std::string declared = aligned ? (*port.type.shape)[axis].name : "";
    const bool meaningful = !is_placeholder_name(declared);
    const bool belongs_to_input = !is_input && input_dims_.contains(declared);
    if (is_input && meaningful && !may_invent) input_dims_.emplace(declared, dim);
    if (!dim.is_symbolic() || names_.contains(dim)) continue;
    const bool adopted = meaningful && !belongs_to_input && given_.insert(declared).second;
    if (adopted || may_invent) names_.emplace(dim, adopted ? declared : unused_name(name_after(port, axis)));
  }
}

bool DimNames::differs_from_inputs_named(const std::string& name, Dim dim) const {
  const auto [first, last] = input_dims_.equal_range(name);
  return first != last && std::all_of(first, last, [&](auto& entry) { return provably_different(entry.second, dim); });
}

std::string DimNames::unused_name(const std::string& wish) {
  std::string name = wish;
  while (name.empty() || name.size() > kMaxNameLength || reserved_.contains(name) || !given_.insert(name).second) {
    name = "unk__" + std::to_string(numbered_++);
  }
  return name;
}

/// Nothing for a dim that only a name of its own can stand for.
std::string DimNames::spell(Dim dim) {
  const Atom* atom = as_atom(dim);
  if (atom && (atom->is_symbol() || atom->kind == AtomKind::Either)) return {};
  const Dim renamed = map_symbols(dim, [&](const Atom& symbol) {
    std::string name = name_of(symbol.dim());
    if (!std::ranges::all_of(name, is_name_character)) name = "(" + name + ")";
    return spelling_.symbol(symbol.kind, symbol.id, 0, name);
  });
  return renamed.is_symbolic() ? to_string(renamed) : "";
}

const std::string& DimNames::name_of(Dim dim) {
  const auto found = names_.find(dim);
  if (found != names_.end()) return found->second;
  std::string name = unused_name(spell(dim));
  return names_.emplace(dim, std::move(name)).first->second;
}

}  // namespace onnxslim
