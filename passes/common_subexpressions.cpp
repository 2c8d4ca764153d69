#include <algorithm>
#include <array>
#include <bit>

#include "lib/eval/equality.h"
#include "lib/flat_table.h"
#include "passes/duplicates.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

constexpr uint64_t kComparedBytes = 256;

bool commutes(const Node& node) {
  static constexpr std::array kCommutative = {Op::Add,   Op::And, Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor,
                                              Op::Equal, Op::Max, Op::Mean,       Op::Min,       Op::Mul,
                                              Op::Or,    Op::Sum, Op::Xor};
  // Before opset 7 an attribute says how the second operand broadcasts.
  return node.inputs().size() == 2 && node.attributes.empty() && std::ranges::contains(kCommutative, node.op);
}

bool may_merge(const Node& node) {
  if (node.op == Op::Identity && node.output()->is_graph_output()) return false;  // Writing would put it back.
  // Two outputs of one value need an Identity, which takes only tensors before opset 16.
  const auto is_returned_container = [](const Value* output) {
    return output && output->type.kind != TypeKind::Tensor && output->is_graph_output();
  };
  if (std::ranges::any_of(node.outputs, is_returned_container)) return false;
  return !node.kept && !node.contradictory && node.subgraphs().empty() && is_deterministic(node) &&
         !is_quantization(node) && !is_quantized_operator(node);
}

/// Whether `twin` gives all that `node` gives, from equal operands.
bool stands_in_for(const Node& twin, const Node& node) {
  const auto covers = [](const Value* given, const Value* needed) { return given || !needed; };
  return twin.op == node.op && twin.type == node.type && twin.domain == node.domain &&
         std::ranges::equal(twin.outputs, node.outputs, covers) &&
         std::ranges::is_permutation(twin.attributes, node.attributes, same_attribute);
}

size_t hash_of_attributes(const Node& node) {
  size_t sum = 0;  // Whatever their order.
  for (const Attribute& attribute : node.attributes) {
    if (const auto* number = std::get_if<int64_t>(&attribute.value)) sum += mix_hash(1, *number);
    if (const auto* number = std::get_if<float>(&attribute.value)) sum += mix_hash(2, std::bit_cast<uint32_t>(*number));
    if (const auto* list = std::get_if<Ints>(&attribute.value)) sum += std::ranges::fold_left(*list, 3, mix_hash);
    if (const auto* tensor = std::get_if<TensorPtr>(&attribute.value)) sum += hash_of_sample(**tensor);
  }
  return sum;
}

class Merger {
 public:
  explicit Merger(Session& session) : session_(session), numbers_(session.model.value_id_limit()) {}

  /// A node is also compared with those of the graphs around it.
  void merge_in(Graph& graph) {
    const std::vector<Node*> nodes = graph.sorted_nodes();
    scopes_.emplace_back().reserve(nodes.size());
    for (Node* node : nodes) {
      const Node* twin = may_merge(*node) ? find_or_enter(*node) : nullptr;
      if (twin && session_.may_step()) merge(*node, *twin);
    }
    for (const Node* node : graph.owners()) {
      for (Graph* subgraph : node->subgraphs()) merge_in(*subgraph);
    }
    scopes_.pop_back();
  }

 private:
  /// By hash. A node whose hash is taken by an unlike one has the next number that is free.
  using Table = FlatTable<size_t, const Node*>;

  /// Equal values have one number, which is never 0.
  uint32_t number_of(const Value& value) {
    if (!value.constant || value.constant->byte_size() > kComparedBytes) return value.id + 1;
    uint32_t& number = numbers_[value.id];
    if (number == 0) {
      const Value*& first = small_constants_[hash_of_all(*value.constant)];
      if (!first) first = &value;
      number = (are_identical(*first->constant, *value.constant) ? first->id : value.id) + 1;
    }
    return number;
  }

  std::vector<uint32_t> operands_of(const Node& node) {
    std::vector<uint32_t> operands;
    for (const Value* input : node.inputs()) operands.push_back(input ? number_of(*input) : 0);
    while (!operands.empty() && operands.back() == 0) operands.pop_back();
    if (commutes(node)) std::ranges::sort(operands);
    return operands;
  }

  const Node* find_or_enter(const Node& node) {
    const std::vector<uint32_t> operands = operands_of(node);
    const size_t seed = mix_hash(static_cast<size_t>(node.op), hash_of_attributes(node));
    const size_t hash = std::ranges::fold_left(operands, seed, mix_hash);
    size_t key = hash;
    for (const Table& table : scopes_) {
      for (key = hash; const auto* known = table.find(key); ++key) {
        if (operands_of(**known) == operands && stands_in_for(**known, node)) return *known;
      }
    }
    scopes_.back()[key] = &node;
    return nullptr;
  }

  void merge(Node& node, const Node& twin) {
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index]) replace_all_uses(*node.outputs[index], *twin.outputs[index]);
    }
    node.graph->erase(node);
    session_.record("CommonSubexpressions", 1);
  }

  Session& session_;
  std::vector<Table> scopes_;
  std::vector<uint32_t> numbers_;  // By value id.
  FlatTable<size_t, const Value*> small_constants_;
};

}  // namespace

void merge_common_subexpressions(Session& session) { Merger(session).merge_in(session.model.graph()); }

}  // namespace onnxslim
