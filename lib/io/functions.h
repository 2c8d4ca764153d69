#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "lib/io/model_file.h"
#include "lib/io/source.h"

namespace onnxslim::io {

/// "ai.onnx" is another name for the default domain.
inline std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }
OpsetImport decode_opset(std::string_view message);

/// Which operator a NodeProto is.
struct Callee {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  auto operator<=>(const Callee&) const = default;
};

/// A FunctionProto, split into views of its fields.
struct Function {
  explicit Function(std::string_view proto);

  std::string_view message;
  Callee id;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> nodes;
  std::vector<std::string_view> defaults;
  std::vector<OpsetImport> opsets;
};

/// A model's local functions, and which calls to them are inlined.
class Functions {
 public:
  Functions(Model& model, const ReadOptions& options) : model_(model), options_(options) {}

  void add(std::string_view message);
  /// The function to inline for this node, or null. Throws Error if that would pass a limit.
  const Function* to_inline(const Callee& callee);
  /// Counts a NodeProto that inlining copies.
  void count_node(std::string_view message);
  /// Counts an AttributeProto that a call passes to such a node.
  void count_argument(std::string_view message);
  /// Gives the model the functions that are still called, directly or not.
  void keep_called(Source& source);

 private:
  struct Entry {
    Function function;
    size_t index = 0;
    std::vector<Entry*> callees;  // With repeats.
    bool is_examined = false;
    bool is_inlined = false;
    bool is_kept = false;
    uint64_t node_count = 0;  // Both with its calls inlined.
    uint64_t byte_count = 0;
  };

  Entry* find(const Callee& callee);
  void examine(Entry& entry, int depth);
  bool means_the_same_in_model(const Callee& callee, const Function& function) const;
  void keep(Entry& entry);

  Model& model_;
  const ReadOptions& options_;
  std::map<Callee, Entry> entries_;
  uint64_t inlined_nodes_ = 0;
  uint64_t inlined_bytes_ = 0;
};

/// Removes the local functions that no node calls any more, directly or not.
void drop_uncalled_functions(Model& model);

/// Whether libonnx knows the operator, and has one definition of it for both versions of the domain.
bool is_unchanged_between(const Callee& callee, int64_t version, int64_t other_version);

}  // namespace onnxslim::io
