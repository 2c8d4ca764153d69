#include "passes/check/randomness.h"

#include <algorithm>

#include "lib/dim/expression.h"
#include "lib/ops/parameters.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

bool draws_random_numbers(const Node& node) {
  if (node.op == Op::Dropout) return node.input(2) && scalar_in(node.input(2)) != 0;
  return info_of(node.op).kind == OpKind::Random || std::ranges::any_of(node.subgraphs(), [](const Graph* subgraph) {
           return std::ranges::any_of(subgraph->nodes(),
                                      [](const Node* inner) { return draws_random_numbers(*inner); });
         });
}

bool has_shape_set_by_inputs(const Value& value) {
  const auto is_other_symbol = [](const Atom& atom) { return atom.is_symbol() && atom.kind != AtomKind::InputDim; };
  return value.shape() &&
         std::ranges::all_of(*value.shape(), [&](Dim dim) { return dim.known() && !any_atom(dim, is_other_symbol); });
}

}  // namespace

std::vector<Randomness> randomness_of_outputs(Model& model) {
  infer_model(model);
  std::vector<Randomness> by_id(model.value_id_limit());
  const auto randomness_of = [&](const Value* value) { return value ? by_id[value->id] : Randomness::None; };
  for (const Node* node : model.graph().sorted_nodes()) {
    const Randomness seen = node->op == Op::Shape || node->op == Op::Size ? Randomness::Shape : Randomness::Values;
    const auto is_random = [&](const Value* value) { return randomness_of(value) >= seen; };
    if (!draws_random_numbers(*node) && std::ranges::none_of(node->inputs(), is_random) &&
        std::ranges::none_of(captured_values(*node), is_random)) {
      continue;
    }
    for (const Value* output : node->outputs) {
      if (output) by_id[output->id] = has_shape_set_by_inputs(*output) ? Randomness::Values : Randomness::Shape;
    }
  }
  std::vector<Randomness> outputs;
  for (const Value* output : model.graph().outputs()) outputs.push_back(randomness_of(output));
  model.forget_inference();
  return outputs;
}

}  // namespace onnxslim
