#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/flat_table.h"
#include "lib/ir/model.h"

namespace onnxslim {

/// How a graph's output gets its name.
enum class OutputForm : uint8_t {
  Direct,    // The value has it.
  Copy,      // A small constant is written again.
  Identity,  // A node is added.
  Repeat,    // The main graph lists an earlier output again.
};

struct PlannedOutput {
  OutputForm form = OutputForm::Direct;
  std::string_view name;  // Unless it is direct.
};

struct GraphPlan {
  Graph* graph = nullptr;
  std::vector<Node*> nodes;
  std::vector<std::string_view> node_names;
  std::vector<const Value*> constants;  // In order of first use.
  std::vector<PlannedOutput> outputs;
};

/// What a file needs and the IR does not keep: an order, unique names, and a place for each constant.
/// It depends on the graph alone and not on its history, so a model that is written and read has the same plan.
class Plan {
 public:
  explicit Plan(Model& model);
  /// For one node and its subgraphs. Values are named by id_name().
  explicit Plan(const Node& node);

  const GraphPlan& of(const Graph& graph) const { return graphs_[indices_.at(&graph)]; }
  std::string_view name(const Value* value) const;
  static std::string id_name(const Value& value) { return "v" + std::to_string(value.id); }

 private:
  struct Home {
    const Graph* graph = nullptr;
    bool is_listed = false;
  };

  void add_graph(Graph& graph);
  void note_reads(const std::vector<Value*>& values);
  void list_constants(const std::vector<Value*>& values);
  void place_constants();
  void plan_outputs(GraphPlan& plan);
  void name_values();

  Graph* main_ = nullptr;  // Null for a plan of one node.
  std::deque<GraphPlan> graphs_;
  std::unordered_map<const Graph*, size_t> indices_;
  std::vector<const Graph*> open_graphs_;
  std::vector<const Value*> constants_;
  FlatTable<const Value*, Home> homes_;
  std::vector<std::string_view> names_;  // By value id.
  mutable std::deque<std::string> made_names_;
};

}  // namespace onnxslim
