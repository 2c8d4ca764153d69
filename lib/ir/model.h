#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/ir/graph.h"

namespace onnxslim {

class DimTable;

struct OpsetImport {
  std::string domain;  // Empty for the default domain.
  int64_t version = 0;
};

/// A local function that was not inlined. Its calls are Op::Other.
struct LocalFunction {
  std::string domain;
  std::string name;
  std::string proto;  // A serialized FunctionProto.
};

/// Owns every graph, node and value. They never move and live as long as the model, erased ones too.
class Model {
 public:
  Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  std::vector<LocalFunction> functions;
  std::string extra;                      // The ModelProto's other fields, serialized.
  uint64_t original_size = 0;             // Bytes of the file that was read, external data included.
  bool has_external_data = false;         // Some weight was external, so large weights are written so.
  std::vector<std::string> source_files;  // The file that was read, then its data files, which writing must spare.

  Graph& graph() { return graphs_.front(); }
  const Graph& graph() const { return graphs_.front(); }
  /// 0 if the domain is not imported.
  int opset(std::string_view domain = {}) const;

  /// The home of all symbolic dims in this model's types.
  DimTable& dims() { return *dims_; }
  /// Forgets every inferred type, symbol and fact.
  void forget_inference();

  /// A node that is in no graph yet, with new unnamed outputs that belong to `graph`.
  Node& new_node(Graph& graph, Op op, std::vector<Value*> inputs, Attributes attributes = {}, size_t output_count = 1);
  Value& new_value(Graph& graph, std::string name = {});
  Graph& new_graph();

  size_t node_id_limit() const { return nodes_.size(); }
  size_t value_id_limit() const { return values_.size(); }

 private:
  std::deque<Graph> graphs_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::unique_ptr<DimTable> dims_;
};

}  // namespace onnxslim
