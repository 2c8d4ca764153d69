#include <algorithm>

#include "patterns/pattern.h"

namespace onnxslim {
namespace {

Verdict reduce_instead_of_pool(Node& root, Patch& patch) {
  const Node* pool = made_by(root.input(0), Op::GlobalAveragePool);
  if (!pool) pool = made_by(root.input(0), Op::GlobalMaxPool);
  if (!pool) return refuse("it does not read a global pooling");
  Value* x = pool->input(0);
  const Shape* shape = root.output()->shape();
  if (x->rank() < 3 || !shape || !std::ranges::equal(*shape, std::span(*x->shape()).first(2)))
    return refuse("it does not drop just the pooled axes");
  Reduction reduction{.keepdims = false};
  for (int64_t axis = 2; axis < x->rank(); ++axis) reduction.axes.push_back(axis);
  return patch.replace_root(patch.reduce(pool->op == Op::GlobalMaxPool ? Op::ReduceMax : Op::ReduceMean, x, reduction));
}

}  // namespace

Patterns pooling_patterns() {
  return {
      {"PoolThenFlatten", ops_of_kind(OpKind::View), reduce_instead_of_pool,
       "Flatten(GlobalAveragePool(x)) = ReduceMean(x), and likewise for the maximum"},
  };
}

}  // namespace onnxslim
