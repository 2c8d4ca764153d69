#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/flat_table.h"
#include "lib/io/functions.h"
#include "lib/io/wire.h"

namespace onnxslim::io {

struct Scope;

/// An attribute of a call, and the scope in which a subgraph in it looks for its names.
struct Argument {
  std::string_view name;
  std::string_view attribute;
  const Scope* scope = nullptr;
};

/// A call that is being inlined.
struct Call {
  std::vector<Argument> arguments;
  std::string prefix;  // Of its nodes' names.
};

/// The names of one graph, or of one inlined function body.
struct Scope {
  Graph& graph;
  const Scope* outer = nullptr;
  const Call* call = nullptr;
  FlatTable<std::string_view, Value*> values;            // Null for an input that a call leaves out.
  std::unordered_map<std::string_view, Value*> results;  // The call's outputs, until the body's nodes define them.

  Value* define(std::string_view name);
  /// Null if no scope has the name.
  Value* const* find(std::string_view name) const;
};

/// Builds graphs from GraphProtos, with local functions inlined.
class Importer {
 public:
  Importer(Model& model, Source& source, Functions& functions)
      : model_(model), source_(source), functions_(functions) {}

  void import_graph(std::string_view message, Graph& graph, const Scope* outer);
  /// Makes the body's nodes define `outputs`, of which any may be null. `call` is the NodeProto.
  void inline_call(const Function& function, std::string_view call, const Scope& caller, Graph& graph,
                   std::span<Value* const> inputs, std::span<Value* const> outputs);
  /// From now on the nodes for `graph` are listed instead of inserted.
  void stage(const Graph& graph, std::vector<Node*>& nodes);

 private:
  void import_inputs(std::span<const std::string_view> ports, std::span<const std::string_view> initializers,
                     Scope& scope);
  void import_sparse(std::string_view message, Scope& scope);
  void keep_annotated(std::span<const std::string_view> initializers, Scope& scope);
  void import_nodes(std::span<const std::string_view> nodes, Scope& scope);
  void import_node(std::string_view message, const Scope& scope, std::span<Value* const> outputs);
  void import_attribute(std::string_view message, const Scope& scope, Node& node);
  void place(Node& node, Graph& graph, std::span<Value* const> outputs);

  Model& model_;
  Source& source_;
  Functions& functions_;
  const Graph* staged_graph_ = nullptr;
  std::vector<Node*>* staged_nodes_ = nullptr;
  uint32_t next_position_ = 0;
  int subgraph_depth_ = 0;
  int call_depth_ = 0;
};

}  // namespace onnxslim::io
