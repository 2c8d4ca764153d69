#include "passes/input_shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "lib/dim/expression.h"
#include "lib/error.h"
#include "lib/ops/parameters.h"
#include "lib/suggest.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

constexpr int64_t kDynamic = -1;

bool is_fixed(const DeclaredDim& dim) { return dim.value.value_or(kDynamic) >= 0; }

void assign(DeclaredDim& dim, const DeclaredDim& given) {
  dim.value = given.value;
  dim.name = given.name;
}

void for_each_dim(Graph& graph, const std::function<void(DeclaredDim&)>& visit) {
  for (GraphInput& input : graph.inputs) {
    if (input.port.type.shape) std::ranges::for_each(*input.port.type.shape, visit);
  }
}

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const GraphInput& input : graph.inputs) names.push_back(input.port.name);
  return names;
}

void declare_shape(GraphInput& input, const std::vector<DeclaredDim>& dims) {
  DeclaredType& type = input.port.type;
  if (type.kind != TypeKind::Tensor) {
    throw Error(fmt::format("input '{}' is {}, which has no shape", input.port.name, to_string(type)));
  }
  if (type.shape && type.shape->size() != dims.size()) {
    throw Error(fmt::format("input '{}' is {}: it has {} dims, not {}", input.port.name, to_string(type),
                            type.shape->size(), dims.size()));
  }
  if (!type.shape) type.shape = dims;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    assign((*type.shape)[axis], dims[axis]);
    if (input.default_value && is_fixed(dims[axis]) && axis < input.default_value->dims.size() &&
        dims[axis].value != input.default_value->dims[axis]) {
      throw Error(fmt::format("input '{}' has a default value of another shape", input.port.name));
    }
  }
}

void declare_named_dim(Graph& graph, const InputShape& shape) {
  std::vector<std::string> names = input_names(graph);
  bool found = false;
  for_each_dim(graph, [&](DeclaredDim& dim) {
    names.push_back(dim.name);
    if (dim.name != shape.name) return;
    if (shape.dims.size() != 1) throw Error(fmt::format("'{}' is a dim, so it takes one size", shape.name));
    assign(dim, shape.dims.front());
    found = true;
  });
  if (!found) throw Error(fmt::format("no input or dim is named '{}'{}", shape.name, suggestion(shape.name, names)));
}

Ints sizes_of(const Value* value) {
  Ints sizes;
  if (value == nullptr || value->shape() == nullptr) return sizes;
  for (const Dim dim : *value->shape()) sizes.push_back(dim.constant().value_or(kDynamic));
  return sizes;
}

// A Reshape as the export had it.
struct ExportedReshape {
  Ints from;
  Ints to;
  Ints target;

  // Whether the -1 is there to take up this input axis. If not, the numbers beside it assume the axis's size.
  bool leaves_open(size_t axis) const {
    const auto open = static_cast<size_t>(std::ranges::find(target, -1) - target.begin());
    if (open >= to.size() || (axis < target.size() && target[axis] == 0)) return true;
    if (axis < open && std::equal(from.begin(), from.begin() + axis + 1, to.begin())) return false;
    const size_t from_end = from.size() - axis;
    if (from_end < to.size() - open && std::equal(from.rbegin(), from.rbegin() + from_end, to.rbegin())) return false;

    const auto elements_before = [](const Ints& sizes, size_t end) {
      double elements = 1;
      for (size_t index = 0; index < end; ++index) elements *= static_cast<double>(std::abs(sizes[index]));
      return elements;
    };
    const double start = std::max(elements_before(from, axis), elements_before(to, open));
    const double end = std::min(elements_before(from, axis + 1), elements_before(to, open + 1));
    return from[axis] == 1 || to[open] == 1 ? start <= end : start < end;
  }
};

// What the graph was before its inputs changed.
class Baseline {
 public:
  explicit Baseline(Model& model) {
    model.forget_inference();
    for (const Contradiction& contradiction : infer_model(model)) contradictory_.insert(contradiction.node);
    for (const Node* node : model.graph().nodes()) {
      const std::optional<Ints> target = node->op == Op::Reshape ? ints_in(node->input(1)) : std::nullopt;
      if (target) reshapes_[node] = {sizes_of(node->input(0)), sizes_of(node->output()), *target};
    }
  }

  void require_acceptance(Model& model) const {
    model.forget_inference();
    const std::vector<Contradiction> contradictions = infer_model(model);
    for (const Node* node : model.graph().sorted_nodes()) {
      if (node->contradictory && !contradictory_.contains(node)) {
        const auto found = std::ranges::find(contradictions, node, &Contradiction::node);
        throw Error("the graph does not fit these input shapes: " + found->message);
      }
      if (const auto reshape = reshapes_.find(node); reshape != reshapes_.end()) check_reshape(*node, reshape->second);
    }
  }

 private:
  static void check_reshape(const Node& node, const ExportedReshape& reshape) {
    const Ints from = sizes_of(node.input(0));
    // A target that the graph computes follows the change.
    if (from.size() != reshape.from.size() || ints_in(node.input(1)) != reshape.target) return;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (reshape.from[axis] == kDynamic || reshape.from[axis] == from[axis] || reshape.leaves_open(axis)) continue;
      throw Error(
          fmt::format("{} relies on a size that the export fixed: its target {} assumes {} on axis {} of its "
                      "input; export the model again with that dim dynamic",
                      node.describe(), to_string(to_shape(reshape.target)), reshape.from[axis], axis));
    }
  }

  std::unordered_set<const Node*> contradictory_;
  std::unordered_map<const Node*, ExportedReshape> reshapes_;
};

// Inference would just learn that a dim made dynamic has its old size, so another size is tried in its place.
void probe_freed_dims(Model& model, const std::vector<GraphInput>& exported, const Baseline& baseline) {
  std::vector<GraphInput>& inputs = model.graph().inputs;
  const std::vector<GraphInput> wanted = inputs;
  bool any_freed = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const auto& old_dims = exported[index].port.type.shape;
    for (size_t axis = 0; old_dims && axis < old_dims->size(); ++axis) {
      DeclaredDim& dim = (*inputs[index].port.type.shape)[axis];
      if (!is_fixed((*old_dims)[axis]) || is_fixed(dim)) continue;
      dim = {.value = (Dim(*(*old_dims)[axis].value) * 2).constant()};
      any_freed = true;
    }
  }
  if (any_freed) baseline.require_acceptance(model);
  inputs = wanted;
}

}  // namespace

GraphInput& input_named(Graph& graph, const std::string& name) {
  const auto matches = [&](const GraphInput& input) {
    return name.empty() ? !input.default_value : input.port.name == name;
  };
  if (name.empty() && std::ranges::count_if(graph.inputs, matches) != 1) {
    throw Error("the model does not have just one input, so put the input's name and a colon first");
  }
  const auto found = std::ranges::find_if(graph.inputs, matches);
  if (found == graph.inputs.end()) {
    throw Error(fmt::format("no input is named '{}'{}", name, suggestion(name, input_names(graph))));
  }
  return *found;
}

void declare_input_shapes(Graph& graph, const std::vector<InputShape>& shapes) {
  const std::vector<std::string> names = input_names(graph);
  const auto is_input = [&](const InputShape& shape) {
    return shape.name.empty() || std::ranges::contains(names, shape.name);
  };
  // Dims first, while they all still have their names.
  for (const InputShape& shape : shapes) {
    if (!is_input(shape)) declare_named_dim(graph, shape);
  }
  for (const InputShape& shape : shapes) {
    if (is_input(shape)) declare_shape(input_named(graph, shape.name), shape.dims);
  }
}

void set_input_shapes(Model& model, const std::vector<InputShape>& shapes) {
  const Baseline baseline(model);
  const std::vector<GraphInput> exported = model.graph().inputs;
  declare_input_shapes(model.graph(), shapes);
  probe_freed_dims(model, exported, baseline);
  baseline.require_acceptance(model);
  redeclare_outputs(model.graph());
}

void redeclare_outputs(Graph& graph) {
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const Shape* shape = graph.outputs()[index]->shape();
    std::optional<std::vector<DeclaredDim>>& dims = graph.output_ports[index].type.shape;
    if (shape == nullptr) continue;
    if (!dims || dims->size() != shape->size()) dims.emplace(shape->size());
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      DeclaredDim& dim = (*dims)[axis];
      const Dim inferred = (*shape)[axis];
      const bool follows_inputs = any_atom(inferred, [](const Atom& atom) { return atom.kind == AtomKind::InputDim; });
      if (inferred.is_constant() || (follows_inputs && dim.name.empty())) assign(dim, declared_dim(inferred));
    }
  }
}

DeclaredDim declared_dim(Dim dim) {
  const Atom* atom = as_atom(dim);
  return {.value = dim.constant(), .name = atom && atom->name_is_hint ? atom->name : ""};
}

}  // namespace onnxslim
