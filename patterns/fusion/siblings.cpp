#include <algorithm>

#include "patterns/fusion/algebra.h"
#include "patterns/fusion/lockstep.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

// Below this the Split costs more than a twentieth of the products.
constexpr int64_t kNarrowestMerged = 384;
constexpr size_t kMostSiblings = 64;

bool has_own_matrix(const Node& node) {
  const Value* weight = node.input(1);
  return node.op == Op::MatMul && !node.kept && !node.contradictory && weight->constant && weight->rank() == 2 &&
         weight->constant->count() > 0 && has_one_use(weight) && is_float(weight->dtype());
}

Verdict merge_matmuls(Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (!has_own_matrix(root) || x->rank() < 1 || x->uses().size() > 2 * kMostSiblings)
    return refuse("it has no constant matrix of its own");
  std::vector<const Node*> siblings;
  for (const Use& use : x->uses()) {
    if (use.index == 0 && use.node->graph == root.graph && has_own_matrix(*use.node)) siblings.push_back(use.node);
  }
  if (siblings.size() < 2 || siblings.size() > kMostSiblings)
    return refuse("no other MatMul with its own matrix reads its input");
  if (root.input(1)->constant->dims.front() < kNarrowestMerged)
    return refuse("on so narrow an input the Split would cost too much time");
  std::ranges::sort(siblings, {}, [](const Node* node) { return std::pair(node->position, node->id); });
  Lanes lanes{.axis = x->rank() - 1};
  Values weights;
  for (const Node* sibling : siblings) {
    weights.push_back(sibling->input(1));
    lanes.pieces.push_back(sibling->output());
    lanes.sizes.push_back(sibling->input(1)->constant->dims.back());
  }
  lanes.whole = patch.add(Op::MatMul, {x, patch.concat(weights, 1)});
  run_in_lockstep(patch, lanes);
  return {};
}

// Whether the pieces are read by the same operators.
bool are_read_alike(const Value* a, const Value* b) {
  constexpr size_t kFew = 4;
  const auto op_of = [](const Use& use) { return use.node->op; };
  return a->uses().size() <= kFew && std::ranges::is_permutation(a->uses(), b->uses(), {}, op_of, op_of);
}

Verdict delay_split(Node& root, Patch& patch) {
  const auto axis = axis_of(root, 0);
  const auto dims = axis ? split_sizes(root) : std::nullopt;
  const auto sizes = dims ? constants_of(*dims) : std::nullopt;
  if (!sizes || std::ranges::contains(root.outputs, nullptr) || sizes->size() > kMostSiblings)
    return refuse("its pieces have no fixed sizes");
  const auto first = std::ranges::adjacent_find(root.outputs, are_read_alike);
  const auto end =
      std::find_if(first, root.outputs.end(), [&](const Value* piece) { return !are_read_alike(*first, piece); });
  if (first == root.outputs.end()) return refuse("no two neighbouring pieces are read alike");

  const auto from = first - root.outputs.begin();
  Lanes lanes{{first, end}, root.input(0), *axis, {sizes->begin() + from, sizes->begin() + from + (end - first)}};
  if (lanes.pieces.size() < sizes->size()) {
    Ints coarse = *sizes;
    coarse.erase(coarse.begin() + from + 1, coarse.begin() + from + (end - first));
    coarse[from] = std::ranges::fold_left(lanes.sizes, int64_t{0}, std::plus());
    const Values pieces = patch.split(root.input(0), *axis, coarse);
    lanes.whole = pieces[from];
    for (int64_t index = 0; index < std::ssize(pieces); ++index) {
      if (index != from)
        std::ignore = patch.replace(root.outputs[index < from ? index : index + (end - first) - 1], pieces[index]);
    }
  }
  return run_in_lockstep(patch, lanes) > 0 ? Verdict() : refuse("its pieces have no step in common");
}

}  // namespace

Patterns sibling_patterns() {
  return {
      {"MergeMatMuls",
       {Op::MatMul},
       merge_matmuls,
       "x @ a, x @ b = Split(x @ Concat(a, b)), with the Split as late as can be",
       Gate::Aggressive},
      {"DelaySplit",
       {Op::Split},
       delay_split,
       "f(a), f(b) = Split(f(x)), where a, b = Split(x) and f is a chain of elementwise and layout operators",
       Gate::Aggressive},
  };
}

}  // namespace onnxslim
