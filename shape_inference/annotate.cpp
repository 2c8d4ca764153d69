#include "shape_inference/annotate.h"

#include <algorithm>
#include <unordered_map>

#include "lib/ops/control_flow.h"
#include "shape_inference/dim_names.h"
#include "shape_inference/type_algebra.h"
#include "shape_inference/window.h"

namespace onnxslim {
namespace {

/// Whether a file may declare the type: a runtime rejects one without an element type.
bool is_complete(const Type& type) {
  if (type.kind == TypeKind::Tensor || type.kind == TypeKind::SparseTensor) return type.dtype != DType::Undefined;
  return type.kind != TypeKind::Unknown && type.element && is_complete(*type.element);
}

/// Whether the dim is no number because the caller's choice of input shapes changes it.
bool varies_with_inputs(Dim dim) {
  return dim.is_symbolic() && !any_atom(dim, [](const Atom& atom) {
           return atom.kind == AtomKind::Either || (atom.is_symbol() && atom.kind != AtomKind::InputDim);
         });
}

/// Whether libonnx would mislead a runtime about this node, if it knew the sizes of its inputs.
bool is_safer_in_the_dark(const Node& node, int opset) {
  // At opset 10 it keeps the name of a sliced dim, and the casts that a runtime puts around float16 believe it.
  if (node.op == Op::Slice) return opset == 10 && node.output()->dtype() == DType::Float16;
  // It rejects an empty part whose other dims do not fit, which leaves our result without a shape.
  return node.op == Op::Concat && !node.output()->shape() && std::ranges::all_of(node.inputs(), &Value::shape);
}

/// Takes the annotations off everything that the nodes depend on.
void leave_in_the_dark(std::vector<const Node*> nodes, const Model& model) {
  std::vector<bool> seen(model.value_id_limit());
  while (!nodes.empty()) {
    const Node& node = *nodes.back();
    nodes.pop_back();
    for (Value* input : node.inputs()) {
      if (!input || !input->producer || seen[input->id]) continue;
      seen[input->id] = true;
      input->annotation.reset();
      nodes.push_back(input->producer);
    }
  }
}

/// Before opset 11 a runtime takes a size that it finds in one branch of an If for that of the other too.
bool is_old_branch(const Graph& graph) { return graph.owner && graph.owner->op == Op::If && graph.model->opset() < 11; }

enum class Role : uint8_t { ModelOutput, SubgraphInput, SubgraphOutput, LoopRow };

Role role_of_output(const Graph& graph, size_t index) {
  if (!graph.owner) return Role::ModelOutput;
  const auto body = graph.owner->op == Op::Loop ? body_of(*graph.owner) : std::nullopt;
  return body && index >= body->first_result + body->states ? Role::LoopRow : Role::SubgraphOutput;
}

class Annotator {
 public:
  explicit Annotator(Model& model)
      : model_(model), main_scope_(model.dims(), model.graph().id), names_(model), disputed_(model.value_id_limit()) {}

  std::vector<std::string> run() {
    annotate_graph(model_.graph(), false);
    leave_in_the_dark(std::move(misjudged_), model_);
    return warnings_;
  }

 private:
  /// A runtime checks what we write against libonnx's inference, so nothing is written from where that errs.
  bool is_disputed(const Node& node) const {
    const auto disputed = [&](const Value* value) { return value && disputed_[value->id]; };
    return libonnx_may_miscount_windows(node, model_.opset()) || std::ranges::any_of(node.inputs(), disputed);
  }

  /// Returns whether an output of the graph is disputed.
  bool annotate_graph(Graph& graph, bool inputs_disputed) {
    const bool usable = (!graph.always_fails || !graph.owner) && !is_old_branch(graph);
    if (graph.owner) declare_subgraph_inputs(graph, inputs_disputed);
    for (const Node* node : graph.sorted_nodes()) {
      if (is_safer_in_the_dark(*node, model_.opset())) misjudged_.push_back(node);
      bool disputed = is_disputed(*node);
      for (Graph* subgraph : node->subgraphs()) {
        const DimTable::Scope scope(model_.dims(), subgraph->id);
        disputed = annotate_graph(*subgraph, disputed) || disputed;
      }
      for (Value* output : node->outputs) {
        if (!output) continue;
        disputed_[output->id] = disputed;
        output->annotation = usable && !disputed && is_complete(output->type) ? annotation_of(output->type) : nullptr;
      }
    }
    for (size_t index = 0; index < graph.outputs().size(); ++index) {
      const Value* output = graph.outputs()[index];
      if (is_old_branch(graph)) forget_names(graph.output_ports[index].type);
      if (!usable || !output || disputed_[output->id]) continue;
      DeclaredType& declared = graph.output_ports[index].type;
      // ONNX Runtime needs the rank of a Scan's results, and may not infer it.
      if (graph.owner && graph.owner->op == Op::Scan && !declared.shape && output->shape() &&
          is_complete(output->type)) {
        declared = {.kind = output->type.kind, .dtype = output->dtype(), .extra = declared.extra};
        declared.shape.emplace(output->rank());
      }
      declare_output(graph.output_ports[index], *output, role_of_output(graph, index));
    }
    return is_disputed(*graph.output_node);
  }

  void declare_subgraph_inputs(Graph& graph, bool disputed) {
    // The declared ranks of a Loop's iteration number and condition decide what the runtime passes.
    const size_t first = graph.owner->op == Op::Loop ? 2 : 0;
    for (size_t index = first; index < graph.inputs.size(); ++index) {
      GraphInput& input = graph.inputs[index];
      disputed_[input.value->id] = disputed;
      if (!disputed && !graph.always_fails) correct(input.port.type, input.value->type, Role::SubgraphInput);
    }
  }

  void declare_output(Port& port, const Value& value, Role role) {
    const DeclaredType before = port.type;
    const bool disproved = correct(port.type, value.type, role);
    if (disproved && role == Role::ModelOutput) {
      warnings_.push_back("output '" + port.name + "' was declared as " + to_string(before) + " but is " +
                          to_string(port.type));
    }
  }

  /// Returns whether the declaration was disproved.
  bool correct(DeclaredType& declared, const Type& type, Role role) {
    if (declared.kind == TypeKind::Unknown && is_complete(type)) {
      const DeclaredType inferred = declare(type);
      declared = {.kind = type.kind, .dtype = type.dtype, .element = inferred.element, .extra = declared.extra};
    }
    if (declared.kind != type.kind || !type.shape) {
      if (role != Role::ModelOutput) forget_names(declared);
      return false;
    }
    if (!declared.shape || declared.shape->size() != type.shape->size()) {
      const bool disproved = declared.shape.has_value();
      if (disproved || role == Role::ModelOutput) declared.shape = declare(type).shape;
      return disproved;
    }
    bool disproved = false;
    for (size_t axis = 0; axis < type.shape->size(); ++axis) {
      disproved = correct((*declared.shape)[axis], model_.dims().resolve((*type.shape)[axis]), role) || disproved;
    }
    return disproved;
  }

  bool correct(DeclaredDim& declared, Dim dim, Role role) {
    bool disproved = false;
    bool replace = false;
    if (declared.value.value_or(-1) >= 0) {
      disproved = provably_different(dim, *declared.value) || varies_with_inputs(dim);
      replace = role == Role::SubgraphInput;
    } else if (role == Role::ModelOutput) {
      disproved = names_.differs_from_inputs_named(declared.name, dim);
      replace = !declared.value && declared.name.empty();
    } else {
      replace = true;  // The names inside a subgraph must be ours, or they could equate dims that differ.
    }
    if (disproved || replace) {
      // The numbers declared for a Loop's row decide its result's shape where there is no iteration.
      declared.value = role == Role::LoopRow && !disproved ? std::nullopt : dim.constant();
      declared.name = dim.is_symbolic() ? names_.name_of(dim) : "";
    }
    return disproved;
  }

  static void forget_names(DeclaredType& declared) {
    for (DeclaredType& element : declared.element) forget_names(element);
    if (!declared.shape) return;
    for (DeclaredDim& dim : *declared.shape) dim.name.clear();
  }

  DeclaredType declare(const Type& type) {
    const Type resolved = map_dims(outline(type), [&](Dim dim) { return model_.dims().resolve(dim); });
    return to_declared(resolved, [&](Dim dim) { return names_.name_of(dim); });
  }

  /// A model has few different tensor types, so they are shared.
  std::shared_ptr<const DeclaredType> annotation_of(const Type& type) {
    if (type.kind != TypeKind::Tensor || !type.shape) return std::make_shared<const DeclaredType>(declare(type));
    key_.assign(1, static_cast<int64_t>(type.dtype));
    for (const Dim dim : *type.shape) key_.push_back(model_.dims().resolve(dim));
    auto& shared = shared_[key_];
    if (!shared) shared = std::make_shared<const DeclaredType>(declare(type));
    return shared;
  }

  Model& model_;
  DimTable::Scope main_scope_;
  DimNames names_;
  std::vector<bool> disputed_;
  std::vector<const Node*> misjudged_;
  std::unordered_map<Shape, std::shared_ptr<const DeclaredType>, DimHash> shared_;
  Shape key_;  // The element type, then the dims.
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> annotate(Model& model) { return Annotator(model).run(); }

}  // namespace onnxslim
