// Reshape, Flatten, Squeeze and Unsqueeze, alone and in chains.
#include <algorithm>
#include <tuple>

#include "lib/ops/views.h"
#include "patterns/idioms.h"
#include "patterns/layout/axis_moves.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

// view(x) = x if the shapes are equal
Verdict idle_view(Node& root, Patch& patch) {
  const Shape* from = root.input(0)->shape();
  const Shape* to = root.output()->shape();
  if (!from || !to || *from != *to) return refuse("it is not proved to keep the shape");
  return patch.replace_root(root.input(0));
}

// Reshape(x, computed) = Reshape(x, numbers), where 0 copies a dim and -1 takes what is left.
Verdict constant_reshape_target(Node& root, Patch& patch) {
  if (!root.input(1) || root.input(1)->constant) return refuse("its target is a constant");
  const Shape* to = root.output()->shape();
  if (!to) return refuse("the length of its target is unknown");
  Value* x = root.input(0);
  const auto target = root.op == Op::Reshape ? constant_target(x->shape(), *to) : std::nullopt;
  return patch.replace_root(target ? patch.add(Op::Reshape, {x, patch.ints(*target)}) : patch.reshape(x, *to));
}

// view(view(x)) = view(x)
Verdict view_of_view(Node& root, Patch& patch) {
  const Node* inner = root.input(0)->producer;
  if (!inner || !is_view(*inner) || inner->contradictory) return refuse("its input is not a view");
  if (root.op == Op::Unsqueeze && inner->op == Op::Unsqueeze &&
      must_stay_recognisable(root, patch.options().aggressive)) {
    return refuse("later tools look for this attention mask");
  }
  Value* x = inner->input(0);
  Value* direct = root.output()->shape() ? patch.reshape(x, *root.output()->shape()) : nullptr;
  if (!direct && root.op == Op::Reshape && target_suits(root, x->shape()))
    direct = patch.add_like(root, {x, root.input(1)});
  return patch.replace_root(direct);
}

// Any chain of Transposes and views is at most a view, a Transpose and a view.
Verdict layout_chain(Node& root, Patch& patch) {
  if (!layout_maker(root.output())) return refuse("its shapes are unknown");
  Chain chain{&root};
  Chain best;
  std::pair<int64_t, int64_t> best_gain;  // Nodes, then Transposes.
  std::pair<int64_t, int64_t> freed{1, root.op == Op::Transpose};
  bool is_freed = true;
  while (const Node* earlier = chain.size() < kMaxChain ? layout_maker(chain.front()->input(0)) : nullptr) {
    chain.insert(chain.begin(), earlier);
    is_freed = is_freed && earlier->output()->uses().size() == 1;
    if (is_freed) freed = {freed.first + 1, freed.second + int{earlier->op == Op::Transpose}};
    const std::optional<Reordering> reordering = reordering_of(chain);
    if (!reordering || (is_view(root) && std::ranges::none_of(chain, [](auto* node) { return !is_view(*node); })))
      continue;
    const auto spelling = cheapest_spelling(*reordering, *earlier->input(0)->shape(), *root.output()->shape(), chain,
                                            patch.opset(), freed.first - int{freed.second < 2});
    if (!spelling) continue;
    const std::pair gain{freed.first - spelling->nodes, freed.second - int{!spelling->perm.empty()}};
    if (gain > best_gain) std::tie(best, best_gain) = std::pair(chain, gain);
  }
  return best.empty() ? refuse("the layout operators that end here have no shorter spelling") : respell(best, patch);
}

// A view that only adds or drops the reduced axes is the reduction's `keepdims`.
Verdict view_of_reduction(Node& root, Patch& patch) {
  const Node* inner = root.input(0)->producer;
  if (!inner || inner->contradictory || !reduces(*inner)) return refuse("its input is not a reduction");
  if (!root.output()->shape()) return refuse("its shape is unknown");
  if (!reduction_of(*inner)) return refuse("the reduced axes are unknown");
  Attributes attributes = inner->attributes;
  set_attribute(attributes, "keepdims", int64_t{inner->int_or("keepdims", 1) == 0});
  return patch.replace_root(patch.add_like(*inner, inner->inputs(), attributes).front());
}

}  // namespace

Patterns view_patterns() {
  const std::vector<Op> views = ops_of_kind(OpKind::View);
  std::vector<Op> layout = views;
  layout.push_back(Op::Transpose);
  return {
      {"IdleView", views, idle_view, "Reshape(x) = x where inference proves the shapes equal"},
      {"ConstantReshapeTarget",
       {Op::Reshape, Op::Unsqueeze},
       constant_reshape_target,
       "Reshape(x, computed) = Reshape(x, constant), with 0 and -1 for dynamic dims"},
      {"ViewOfView", views, view_of_view, "Reshape(Reshape(x)) = Reshape(x), for Flatten, Squeeze and Unsqueeze too"},
      {"LayoutChain", layout, layout_chain, "a chain of Transposes and views = at most Reshape(T(Reshape(x)))"},
      {"ViewOfReduction", views, view_of_reduction,
       "Unsqueeze(Reduce(x)) = Reduce(x, keepdims), and the reverse for Squeeze"},
  };
}

}  // namespace onnxslim
