#include "patterns/guards.h"

#include <algorithm>
#include <ranges>

#include "lib/ops/parameters.h"
#include "shape_inference/registry.h"

namespace onnxslim {
namespace {

bool is_named(const Node& node, Op op) {
  return node.op == op || (node.op == Op::Other && node.type == info_of(op).name);
}

bool is_random(const Node& node) {
  if (node.op == Op::Dropout) return node.input(2) && ints_in(node.input(2)) != Ints{0};
  return node.op < Op::Other && info_of(node.op).kind == OpKind::Random;
}

template <typename Test>
bool is_or_holds(const Node& node, Test test) {
  bool found = test(node);
  for (const Graph* subgraph : node.subgraphs()) {
    for_each_node(*subgraph, [&](const Node& inner) { found = found || test(inner); });
  }
  return found;
}

bool is_unknown_itself(const Node& node) {
  if (node.op != Op::Other) return false;
  if (node.domain == kMlDomain) return false;
  const bool talks_to_other_processes = node.type == "AllReduce";
  return talks_to_other_processes || !node.graph || !find_rule(node, node.graph->model->opset(node.domain));
}

}  // namespace

bool is_quantization(const Node& node) {
  return is_named(node, Op::QuantizeLinear) || is_named(node, Op::DequantizeLinear) ||
         is_named(node, Op::DynamicQuantizeLinear);
}

bool is_quantized_operator(const Node& node) {
  if (node.op == Op::Shape || node.op == Op::Size || node.op == Op::Identity) return false;
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && input->producer && is_named(*input->producer, Op::DequantizeLinear);
  });
}

bool is_kept_by_user(const Node& node, const Options& options) {
  const auto is_listed = [&](const std::string& name) { return std::ranges::contains(options.keep_nodes, name); };
  return std::ranges::contains(options.keep_ops, node.type) || is_listed(node.name) ||
         std::ranges::any_of(node.outputs, [&](const Value* output) { return output && is_listed(output->name); });
}

bool is_unknown(const Node& node) { return is_or_holds(node, is_unknown_itself); }

bool is_deterministic(const Node& node) {
  return !is_or_holds(node, [](const Node& part) { return is_random(part) || is_unknown_itself(part); });
}

bool must_hide_failure(const Graph& graph) {
  return graph.owner && (graph.always_fails || must_hide_failure(*graph.parent()));
}

bool crashes_in_float16(const Node& maker, const Node& reader) {
  if (maker.op != Op::Transpose || reader.op != Op::MatMul) return false;
  const Ints perm = transpose_perm(maker).value_or(Ints());
  if (perm.size() < 3 || reader.input(0)->rank() == reader.input(1)->rank()) return false;
  return std::ranges::equal(std::span(perm).first(perm.size() - 2), std::views::iota(int64_t{1}, std::ssize(perm) - 1));
}

}  // namespace onnxslim
