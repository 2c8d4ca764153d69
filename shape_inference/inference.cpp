#include "shape_inference/inference.h"

#include <fmt/format.h>

#include <utility>

#include "lib/dim/dim_table.h"
#include "lib/limits.h"
#include "shape_inference/engine.h"
#include "shape_inference/parameter_checks.h"
#include "shape_inference/registry.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

// A fact learnt late in a walk sharpens what came before it, so the walk is repeated. Stopping early loses only detail.
constexpr int kMaxWalks = 4;

// Shows a node its inputs under the facts of its own scope, which must not stick to the values of outer graphs.
class InputsInScope {
 public:
  InputsInScope(DimTable& dims, const Node& node, const Graph* graph) {
    for (Value* input : node.inputs()) {
      if (input == nullptr) continue;
      if (input->graph != graph && !input->constant && input->type_epoch != dims.epoch()) {
        saved_.push_back({.value = input, .type = input->type, .epoch = input->type_epoch});
      }
      refresh_type(dims, *input);
    }
  }
  InputsInScope(const InputsInScope&) = delete;
  InputsInScope& operator=(const InputsInScope&) = delete;
  ~InputsInScope() {
    for (Saved& saved : saved_) {
      saved.value->type = std::move(saved.type);
      saved.value->type_epoch = saved.epoch;
    }
  }

 private:
  struct Saved {
    Value* value = nullptr;
    Type type;
    uint64_t epoch = 0;
  };
  std::vector<Saved> saved_;
};

const Graph* graph_of(const Node& node) {
  for (const Value* output : node.outputs) {
    if (output) return output->graph;
  }
  return node.graph;
}

std::string input_types(const Node& node) {
  std::string text;
  for (const Value* input : node.inputs()) {
    if (input) text += (text.empty() ? "" : ", ") + to_string(input->type);
  }
  return text;
}

void run_rule(Context& context) {
  check_parameters(context);
  if (const Rule* rule = find_rule(context.node, context.opset())) {
    rule->infer(context);
  } else {
    infer_with_libonnx(context);
  }
  for (Value* output : context.node.outputs) {
    if (!output || !output->shape()) continue;
    for (const Dim dim : *output->shape()) context.require_at_least(dim, 0);
    if (std::cmp_greater(output->rank(), kMaxRank)) output->type.shape.reset();
  }
}

// Returns why the node cannot accept its inputs, if it cannot.
std::optional<std::string> infer(Model& model, Node& node, Inference* inference) {
  const InputsInScope inputs(model.dims(), node, graph_of(node));
  const auto clear_outputs = [&] {
    for (Value* output : node.outputs) {
      if (output) output->type = {};
    }
  };
  std::optional<std::string> contradiction;
  clear_outputs();
  try {
    Context context(model, node, inference);
    run_rule(context);
  } catch (const ContradictionError& error) {
    contradiction = fmt::format("{} cannot accept {}: {}", node.describe(), input_types(node), error.what());
    clear_outputs();
  }
  node.contradictory = contradiction.has_value();
  for (Value* output : node.outputs) {
    if (output) store_type(model.dims(), *output, std::move(output->type));
  }
  return contradiction;
}

template <typename T>
void prefetch_object(const T* object) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; object && offset < sizeof(T); offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(object) + offset);
  }
}

// A walk mostly waits for memory. Each step here follows the pointers that an earlier call has fetched.
void prefetch(std::span<Node* const> ahead) {
  if (ahead.size() <= 3) return;
  prefetch_object(ahead[3]);
  prefetch_object(ahead[2]->inputs().data());
  prefetch_object(ahead[2]->outputs.data());
  __builtin_prefetch(ahead[2]->attributes.data());
  for (const Value* input : ahead[1]->inputs()) prefetch_object(input);
  prefetch_object(ahead[1]->output());
}

void refresh_graph(DimTable& dims, Graph& graph) {
  const DimTable::Scope scope(dims, graph.id);
  for (const GraphInput& input : graph.inputs) refresh_type(dims, *input.value);
  for (const Node* node : graph.nodes()) {
    for (Value* output : node->outputs) {
      if (output) refresh_type(dims, *output);
    }
    for (Graph* subgraph : node->subgraphs()) refresh_graph(dims, *subgraph);
  }
}

}  // namespace

bool Inference::infer_nodes(std::span<Node* const> nodes) {
  bool accepted = true;
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node* node = nodes[index];
    prefetch(nodes.subspan(index));
    if (std::optional<std::string> message = infer(model_, *node, this)) {
      messages_[node] = std::move(*message);
      accepted = false;
    }
  }
  return accepted;
}

std::vector<Type> Inference::infer_graph(Graph& graph, const std::vector<Type>& inputs) {
  DimTable& dims = model_.dims();
  const DimTable::Scope scope(dims, graph.id);
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    store_type(dims, *graph.inputs[index].value, index < inputs.size() ? inputs[index] : Type());
  }
  for (const SparseInitializer& sparse : graph.sparse_initializers) {
    store_type(dims, *sparse.value, type_from_declared(sparse.type));
  }
  graph.always_fails = !infer_nodes(graph.sorted_nodes());
  const InputsInScope outputs(dims, *graph.output_node, &graph);
  std::vector<Type> types;
  for (const Value* output : graph.outputs()) types.push_back(output->type);
  return types;
}

std::vector<Contradiction> Inference::contradictions() const {
  std::vector<Contradiction> found;
  if (messages_.empty()) return found;
  for_each_node(model_.graph(), [&](const Node& node) {
    const auto message = messages_.find(&node);
    if (node.contradictory && message != messages_.end()) found.push_back({.node = &node, .message = message->second});
  });
  return found;
}

std::vector<Contradiction> infer_model(Model& model, const InferenceOptions& options) {
  DimTable& dims = model.dims();
  std::vector<Type> inputs;
  for (const GraphInput& input : model.graph().inputs) inputs.push_back(type_of_input(dims, input, options));
  Inference inference(model);
  for (int walk = 0; walk < kMaxWalks; ++walk) {
    const uint64_t facts_before = dims.facts_learnt();
    inference.infer_graph(model.graph(), inputs);
    if (dims.facts_learnt() == facts_before) return inference.contradictions();
  }
  refresh_graph(dims, model.graph());
  return inference.contradictions();
}

bool infer_node(Model& model, Node& node) { return !node.subgraphs().empty() || !infer(model, node, nullptr); }

}  // namespace onnxslim
