#include "lib/eval/evaluate.h"

#include "lib/eval/kernels.h"
#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

Ints static_dims(const Value* value) {
  require(value && value->type.kind == TypeKind::Tensor && value->shape());
  Ints dims = required(constants_of(*value->shape()));
  count_of(dims);
  return dims;
}

Tensors split(const Call& call) {
  const int64_t axis = required(axis_of(call.node, 0));
  Tensors pieces;
  int64_t start = 0;
  for (const Value* output : call.node.outputs) {
    const int64_t size = static_dims(output).at(axis);
    pieces.push_back(sliced(call.input(0), axis, start, size));
    start += size;
  }
  return pieces;
}

Tensors compute(const Node& node) {
  const Call call{node, node.output()->dtype(), static_dims(node.output())};
  if (node.op == Op::Split) return split(call);
  for (const auto family : {evaluate_movement, evaluate_elementwise, evaluate_accumulation}) {
    if (TensorPtr result = family(call)) return {std::move(result)};
  }
  return {};
}

}  // namespace

std::optional<std::vector<TensorPtr>> evaluate(const Node& node) {
  const auto is_variable = [](const Value* input) { return input && !input->constant; };
  if (node.op == Op::Other || !node.output() || std::ranges::any_of(node.inputs(), is_variable)) return std::nullopt;
  try {
    Tensors results = compute(node);
    if (results.size() != node.outputs.size()) return std::nullopt;
    for (size_t index = 0; index < results.size(); ++index) {
      const Value* output = node.outputs[index];
      require(results[index]->dims == static_dims(output) && results[index]->dtype == output->dtype());
      results[index] = settled(results[index]);
    }
    return results;
  } catch (const NotEvaluable&) {
    return std::nullopt;
  }
}

}  // namespace onnxslim
