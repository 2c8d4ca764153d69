#include "passes/runtime_folding.h"

#include <algorithm>

#include "lib/error.h"
#include "lib/eval/runtime.h"
#include "lib/io/one_node.h"
#include "lib/limits.h"
#include "passes/statistics.h"

namespace onnxslim {
namespace {

/// The size of its result depends on the data, and is of the order of the inputs'.
bool selects_elements(Op op) {
  return op == Op::NonZero || op == Op::Unique || op == Op::Compress || op == Op::StringNormalizer ||
         op == Op::StringSplit;
}

/// A sequence for each node, which is empty if the node fails.
Results run_each(std::span<Node* const> nodes, int opset) {
  Results all(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    try {
      all[index].items = RuntimeSession::from_bytes(serialize_node(*nodes[index], opset)).run({});
    } catch (const Error&) {
      all[index].items.clear();
    }
  }
  return all;
}

/// Halves a batch that crashes, so that one node costs the others nothing.
Results run_surviving(std::span<Node* const> nodes, int opset) {
  try {
    return results_isolated([&] { return run_each(nodes, opset); });
  } catch (const Error&) {
    if (nodes.size() == 1) return Results(1);
    Results all = run_surviving(nodes.first(nodes.size() / 2), opset);
    all.append_range(run_surviving(nodes.subspan(nodes.size() / 2), opset));
    return all;
  }
}

/// Where inference and the runtime disagree, runtimes probably do too.
bool is_as_inferred(const RuntimeValue& result, const Value& output) {
  if (!result.tensor || result.tensor->dtype != output.dtype()) return false;
  const std::optional<Ints> dims = output.shape() ? constants_of(*output.shape()) : std::nullopt;
  return !dims || *dims == result.tensor->dims;
}

std::vector<TensorPtr> by_output(const Node& node, const Results& results) {
  std::vector<TensorPtr> tensors;
  auto next = results.begin();
  for (const Value* output : node.outputs) {
    if (output && (next == results.end() || !is_as_inferred(*next, *output))) return {};
    tensors.push_back(output ? (next++)->tensor : nullptr);
  }
  return tensors;
}

}  // namespace

bool suits_runtime(const Node& node) {
  // Native code takes all that is well defined. The runtime reads past a tensor that it wraps more than once.
  if (node.op == Op::Pad && node.string_or("mode", "constant") != "constant") return false;
  const auto is_moderate = [](Dim count) { return provably_positive(count) && provably_le(count, kMaxFoldElements); };
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* input = node.input(index);
    const bool is_placeholder = node.op == Op::Resize && index > 0;  // Empty stands for "left out".
    if (input && !is_placeholder && !is_moderate(input->constant->count())) return false;
  }
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    if (output->type.kind != TypeKind::Tensor) return false;
    if (!selects_elements(node.op) && !(output->shape() && is_moderate(product(*output->shape())))) return false;
  }
  return provably_le(multiply_accumulates(node), kMaxFoldWork);
}

std::vector<std::vector<TensorPtr>> evaluate_in_runtime(const Model& model, std::span<Node* const> nodes) {
  open_runtime();
  const Results results = run_surviving(nodes, model.opset());
  std::vector<std::vector<TensorPtr>> tensors(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) tensors[index] = by_output(*nodes[index], results[index].items);
  return tensors;
}

}  // namespace onnxslim
