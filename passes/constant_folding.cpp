#include "passes/constant_folding.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "lib/eval/evaluate.h"
#include "lib/ops/parameters.h"
#include "passes/runtime_folding.h"
#include "patterns/guards.h"
#include "shape_inference/inference.h"
#include "shape_inference/parameter_checks.h"

// Small results replace their nodes at once. Large ones are first only attached to their values, which costs nothing
// as they are recipes, so that each connected group of them can be judged by what it adds to the file in the end.
namespace onnxslim {
namespace {

constexpr uint64_t kAlwaysFoldedBytes = 1024;
constexpr uint64_t kLargestShareOfFile = 20;  // One twentieth.
constexpr int64_t kHuge = int64_t{1} << 60;   // Sums of sizes stop here, short of overflow.

using Tensors = std::vector<TensorPtr>;

int64_t bytes_of(const Value& value) { return static_cast<int64_t>(value.constant->byte_size()); }

bool may_fold(const Node& node) {
  if (must_hide_failure(*node.graph)) return false;
  return node.op < Op::Other && !node.kept && !node.contradictory && !is_quantization(node);
}

/// What inference alone knows of a value, such as the Shape of a static tensor.
TensorPtr inferred_constant(const Value* value) {
  if (!value || value->type.kind != TypeKind::Tensor || !value->shape() || !is_numeric(value->dtype())) return nullptr;
  if (!value->type.contents && !std::ranges::contains(*value->shape(), Dim(0))) return nullptr;
  const std::optional<Ints> dims = constants_of(*value->shape());
  if (!dims) return nullptr;
  const std::optional<Ints> numbers = std::ranges::contains(*dims, 0) ? Ints() : ints_in(value);
  return numbers ? tensor_from_ints(value->dtype(), *dims, *numbers) : nullptr;
}

Tensors inferred_results(const Node& node) {
  Tensors results;
  for (const Value* output : node.outputs) {
    TensorPtr result = inferred_constant(output);
    if (!result) return {};
    results.push_back(std::move(result));
  }
  return results;
}

/// Sets of nodes that are folded together or not at all.
class Groups {
 public:
  const Node* leader(const Node* node) {
    for (auto link = links_.find(node); link != links_.end(); link = links_.find(node)) {
      if (const auto next = links_.find(link->second); next != links_.end()) link->second = next->second;
      node = link->second;
    }
    return node;
  }

  void join(const Node* a, const Node* b) {
    if (leader(a) != leader(b)) links_.emplace(leader(a), leader(b));
  }

 private:
  std::unordered_map<const Node*, const Node*> links_;
};

class Folder {
 public:
  explicit Folder(Session& session) : session_(session), unknown_inputs_(session.model.node_id_limit()) {}

  void run() {
    evaluate_all();
    if (!session_.options.size_threshold) fold_within_size_rule();
    for (const Node* node : tentative_) {
      for (Value* output : node->outputs) {
        if (output == nullptr) continue;
        output->constant = nullptr;
        output->type.contents.reset();  // Or ShapeCode would fold it after all.
      }
    }
  }

 private:
  void evaluate_all() {
    std::vector<Node*> nodes;
    for_each_graph(session_.model.graph(), [&](Graph& graph) { nodes.append_range(graph.sorted_nodes()); });
    for (Node* node : nodes) {
      unknown_inputs_[node->id] =
          std::ranges::count_if(node->inputs(), [](const Value* input) { return input && !input->constant; });
      if (unknown_inputs_[node->id] == 0) ready_.push_back(node);
    }
    for (Node* node : nodes) {
      if (node->graph && unknown_inputs_[node->id] > 0 && may_fold(*node)) accept(*node, inferred_results(*node));
    }
    while (true) {
      const std::vector<Node*> batch = evaluate_natively();
      if (batch.empty() || !session_.may_step()) return;
      const std::vector<Tensors> results = evaluate_in_runtime(session_.model, batch);
      for (size_t index = 0; index < batch.size(); ++index) accept(*batch[index], results[index]);
    }
  }

  /// Goes as far as native code can, and returns the nodes that wait for the runtime.
  std::vector<Node*> evaluate_natively() {
    std::vector<Node*> waiting;
    while (!ready_.empty()) {
      for (Node* node : std::exchange(ready_, {})) {
        if (!node->graph || !may_fold(*node) || !node->subgraphs().empty() || !is_deterministic(*node)) continue;
        if (is_tentative(*node) || !infer_node(session_.model, *node)) continue;
        Tensors results = evaluate(*node).value_or(Tensors());
        if (results.empty()) results = inferred_results(*node);
        if (results.empty() && suits_runtime(*node)) waiting.push_back(node);
        accept(*node, results);
      }
    }
    return waiting;
  }

  /// Does nothing if there are no results.
  void accept(Node& node, const Tensors& results) {
    if (results.empty() || !session_.may_step() || would_show_failure(node, results)) return;
    uint64_t largest = 0;
    for (size_t index = 0; index < results.size(); ++index) {
      Value* output = node.outputs[index];
      if (output == nullptr) continue;
      output->constant = results[index];
      output->type = Type::tensor(results[index]->dtype, to_shape(results[index]->dims));
      output->type_epoch = 0;
      largest = std::max(largest, results[index]->byte_size());
      for (const Use& use : output->uses()) {
        if (--unknown_inputs_[use.node->id] == 0) ready_.push_back(use.node);
      }
    }
    // This is how exporters share a weight.
    if (node.op == Op::Identity && node.input(0)->constant && !node.input(0)->producer) {
      replace_all_uses(*node.output(), *node.input(0));
      fold(node);
    } else if (largest <= session_.options.size_threshold.value_or(kAlwaysFoldedBytes)) {
      fold(node);
    } else {
      tentative_.push_back(&node);
    }
  }

  /// A runtime refuses to load a model with an invalid constant parameter, even in a subgraph that never runs.
  bool would_show_failure(const Node& node, const Tensors& results) const {
    Value* output = node.output();
    if (!output) return false;
    const TensorPtr before = std::exchange(output->constant, results.front());
    const bool shows = std::ranges::any_of(output->uses(), [&](const Use& use) {
      return use.index > 0 && has_invalid_parameter(session_.model, *use.node);
    });
    output->constant = before;
    return shows;
  }

  void fold(Node& node) {
    for (Value* output : node.outputs) {
      if (output == nullptr) continue;
      output->producer = nullptr;
      if (!output->uses().empty()) session_.spare_bytes -= bytes_of(*output);
    }
    session_.spare_bytes += bytes_freed_by(node);
    node.outputs.clear();
    node.graph->erase(node);
    session_.record("ConstantFolding", 1);
  }

  static int64_t bytes_freed_by(const Node& node) {
    std::unordered_map<const Value*, size_t> reads;
    int64_t bytes = 0;
    for (const Value* input : node.inputs()) {
      if (input && input->constant && !input->producer && ++reads[input] == input->uses().size())
        bytes += bytes_of(*input);
    }
    return bytes;
  }

  static bool is_tentative(const Node& node) {
    return std::ranges::any_of(node.outputs, [](const Value* output) { return output && output->constant; });
  }

  static bool is_needed_after(const Value& value) {
    return !std::ranges::all_of(value.uses(), [](const Use& use) { return is_tentative(*use.node); });
  }

  /// The bytes that folding each group adds to the file, by its leader's id.
  std::map<uint32_t, int64_t> growth_of(Groups& groups) const {
    std::vector<std::pair<const Node*, int64_t>> changes;
    std::vector<bool> seen(session_.model.value_id_limit());
    for (const Node* node : tentative_) {
      for (const Value* output : node->outputs) {
        if (output && is_needed_after(*output)) changes.emplace_back(node, bytes_of(*output));
      }
      for (const Value* input : node->inputs()) {
        if (input && input->producer) groups.join(node, input->producer);
        if (!input || input->producer || seen[input->id]) continue;
        seen[input->id] = true;
        const bool joins_by_chance = input->constant->byte_size() <= kAlwaysFoldedBytes && !input->only_reader();
        if (joins_by_chance || is_needed_after(*input)) continue;
        changes.emplace_back(node, -bytes_of(*input));
        for (const Use& use : input->uses()) groups.join(use.node, node);
      }
    }
    std::map<uint32_t, int64_t> growth;
    for (const auto& [node, bytes] : changes) {
      int64_t& total = growth[groups.leader(node)->id];
      total = std::min(total + bytes, kHuge);
    }
    return growth;
  }

  void fold_within_size_rule() {
    Groups groups;
    std::map<uint32_t, int64_t> growth = growth_of(groups);
    const auto most_alone =
        static_cast<int64_t>(std::max(session_.model.original_size / kLargestShareOfFile, kAlwaysFoldedBytes));
    int64_t together = 0;
    for (const auto& [leader, bytes] : growth) together += bytes <= most_alone ? bytes : 0;
    const int64_t allowed = together <= session_.spare_bytes ? most_alone : 0;
    for (Node* node : tentative_) {
      if (session_.may_step() && (growth[groups.leader(node)->id] <= allowed || pays_alone(*node))) fold(*node);
    }
  }

  /// A group that is too large may still start with nodes, such as a Transpose of a weight, that add nothing.
  static bool pays_alone(const Node& node) {
    int64_t added = 0;
    for (const Value* output : node.outputs) added += output ? bytes_of(*output) : 0;
    return added <= bytes_freed_by(node);
  }

  Session& session_;
  std::vector<int64_t> unknown_inputs_;  // By node id.
  std::vector<Node*> ready_;
  std::vector<Node*> tentative_;  // Producers before readers.
};

}  // namespace

void fold_constants(Session& session) { Folder(session).run(); }

}  // namespace onnxslim
