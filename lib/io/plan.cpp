#include "lib/io/plan.h"

#include <algorithm>

#include "lib/error.h"
#include "lib/io/outputs.h"

namespace onnxslim {
namespace {

/// The first to ask for a name gets it. The others get it with a number, once all have asked.
class Names {
 public:
  Names(std::deque<std::string>& store, size_t expected) : store_(store) { taken_.reserve(expected); }

  void ask(std::string_view& slot, std::string_view wish, std::string_view stem_if_none = "value") {
    if (!slot.empty()) return;
    slot = wish.empty() ? stem_if_none : wish;
    if (wish.empty() || !taken_.insert(wish).second) waiting_.push_back(&slot);
  }

  void number_the_rest() {
    FlatTable<std::string_view, int> last_numbers;
    for (std::string_view* slot : waiting_) {
      int& number = last_numbers[*slot];
      std::string& name = store_.emplace_back();
      do {
        name = std::string(*slot) + '_' + std::to_string(++number);
      } while (!taken_.insert(name).second);
      *slot = name;
    }
  }

 private:
  std::deque<std::string>& store_;
  FlatTable<std::string_view, bool> taken_;
  std::vector<std::string_view*> waiting_;
};

void name_nodes(GraphPlan& plan, std::deque<std::string>& store) {
  Names names(store, plan.nodes.size());
  for (size_t index = 0; index < plan.nodes.size(); ++index) {
    if (!plan.nodes[index]->name.empty()) names.ask(plan.node_names[index], plan.nodes[index]->name);
  }
  names.number_the_rest();
}

}  // namespace

Plan::Plan(Model& model) : main_(&model.graph()), names_(model.value_id_limit()) {
  add_graph(*main_);
  place_constants();
  for (GraphPlan& plan : graphs_) name_nodes(plan, made_names_);
  name_values();
}

Plan::Plan(const Node& node) {
  for (Graph* subgraph : node.subgraphs()) add_graph(*subgraph);
  place_constants();
  for (GraphPlan& plan : graphs_) {
    for (size_t index = 0; index < plan.outputs.size(); ++index) {
      plan.outputs[index].name =
          made_names_.emplace_back("g" + std::to_string(plan.graph->id) + "_" + std::to_string(index));
    }
  }
}

std::string_view Plan::name(const Value* value) const {
  if (value == nullptr) return {};
  if (main_ == nullptr) return made_names_.emplace_back(id_name(*value));
  // Written without a name, it would pass for an input that is left out.
  if (names_[value->id].empty())
    throw Error("internal error: nothing defines the value '" + value->name + "' any more");
  return names_[value->id];
}

void Plan::add_graph(Graph& graph) {
  indices_[&graph] = graphs_.size();
  GraphPlan& plan = graphs_.emplace_back(&graph, graph.sorted_nodes());
  plan.node_names.resize(plan.nodes.size());
  open_graphs_.push_back(&graph);
  for (const Node* node : plan.nodes) {
    note_reads(node->inputs());
    list_constants(node->inputs());
    for (Graph* subgraph : node->subgraphs()) add_graph(*subgraph);
  }
  note_reads(graph.outputs());
  open_graphs_.pop_back();
}

// A constant moves to the main graph if it is read outside its own, and before IR 4, where it must be an input.
void Plan::note_reads(const std::vector<Value*>& values) {
  for (const Value* value : values) {
    if (value == nullptr || !value->constant) continue;
    auto [home, is_new] = homes_.insert(value);
    if (is_new) home.graph = value->graph;
    if (!std::ranges::contains(open_graphs_, home.graph) || (main_ && main_->model->ir_version < 4)) home.graph = main_;
  }
}

void Plan::list_constants(const std::vector<Value*>& values) {
  for (const Value* value : values) {
    if (value && value->constant && !std::exchange(homes_[value].is_listed, true)) constants_.push_back(value);
  }
}

void Plan::place_constants() {
  // Outputs come last: a copy is a constant of its own once the file is read again, so it must not decide the order.
  for (const GraphPlan& plan : graphs_) list_constants(plan.graph->outputs());
  std::unordered_map<const Value*, size_t> copies;
  for (GraphPlan& plan : graphs_) {
    plan_outputs(plan);
    for (size_t index = 0; index < plan.outputs.size(); ++index) {
      if (plan.outputs[index].form == OutputForm::Copy) ++copies[plan.graph->outputs()[index]];
    }
  }
  for (const Value* constant : constants_) {
    if (copies.contains(constant) && copies[constant] == constant->uses().size()) continue;
    if (const Graph* home = homes_[constant].graph) graphs_[indices_[home]].constants.push_back(constant);
  }
}

void Plan::plan_outputs(GraphPlan& plan) {
  const Graph& graph = *plan.graph;
  std::unordered_map<const Value*, std::string_view> named;
  FlatTable<std::string_view, const Value*> listed;
  for (const GraphInput& input : graph.inputs) named[input.value] = input.port.name;
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const Value* value = graph.outputs()[index];
    const std::string& port = graph.output_ports[index].name;
    if (&graph == main_ && std::exchange(listed[port], value) == value) {
      plan.outputs.push_back({.form = OutputForm::Repeat, .name = port});
      continue;
    }
    const bool is_own = (value->constant ? homes_[value].graph : value->graph) == &graph;
    const auto [first, is_first] = named.try_emplace(value, port);
    const bool is_direct = is_own && (is_first || (first->second == port && !port.empty()));
    plan.outputs.push_back({.form = is_direct                  ? OutputForm::Direct
                                    : is_worth_copying(*value) ? OutputForm::Copy
                                                               : OutputForm::Identity});
  }
}

// The main graph's inputs and outputs ask first, so they keep their names.
void Plan::name_values() {
  Names names(made_names_, graphs_.front().nodes.size() + constants_.size());
  for (GraphPlan& plan : graphs_) {
    const Graph& graph = *plan.graph;
    for (const GraphInput& input : graph.inputs) names.ask(names_[input.value->id], input.port.name, "input");
    for (size_t index = 0; index < plan.outputs.size(); ++index) {
      PlannedOutput& output = plan.outputs[index];
      names.ask(output.form == OutputForm::Direct ? names_[graph.outputs()[index]->id] : output.name,
                graph.output_ports[index].name, "output");
    }
    for (const SparseInitializer& sparse : graph.sparse_initializers)
      names.ask(names_[sparse.value->id], sparse.value->name);
    for (const Value* constant : plan.constants) names.ask(names_[constant->id], constant->name, "const");
    for (const Node* node : plan.nodes) {
      for (const Value* value : node->outputs) {
        if (value)
          names.ask(names_[value->id], value->name, node->type.empty() ? "value" : std::string_view(node->type));
      }
    }
  }
  names.number_the_rest();
}

}  // namespace onnxslim
