// Moves a whole region into the layout of a Transpose's input, as one patch, where that leaves fewer Transposes.
#include <algorithm>

#include "lib/ops/permutation.h"
#include "patterns/layout/axis_moves.h"
#include "patterns/layout/chain.h"
#include "patterns/layout/region.h"

namespace onnxslim {
namespace {

class Sinking {
 public:
  Sinking(const Region& region, Patch& patch) : region_(region), patch_(patch) {}

  Verdict run() {
    for (const Node* node : in_running_order(region_.nodes())) {
      const Region::Member& member = *region_.find(node);
      Values inputs = node->inputs();
      for (size_t index = 0; index < inputs.size(); ++index) {
        if (is_data_input(*node, index)) inputs[index] = untransposed(inputs[index], member.perm);
      }
      const Values outputs = add_moved(patch_, *node, inputs, member.perm);
      for (size_t index = 0; index < outputs.size(); ++index) {
        const Verdict replaced = replace(node->outputs[index], {outputs[index], member.result});
        if (!replaced.accepted()) return replaced;
      }
    }
    return {};
  }

 private:
  // The value as a Transpose of another, as far up as that goes.
  Transposed source_of(Value* value) const {
    if (const auto found = moved_.find(value); found != moved_.end()) return found->second;
    const std::optional<Transposed> outer = as_transposed(value);
    if (!outer) return {value, identity_perm(value->rank())};
    const auto inner = moved_.find(outer->x);
    return inner == moved_.end() ? *outer : Transposed{inner->second.x, composed(inner->second.perm, outer->perm)};
  }

  // The `x` for which T(x, perm) is `value`, after broadcasting.
  Value* untransposed(Value* value, const Ints& perm) {
    const bool is_unit = std::ranges::all_of(*value->shape(), [](Dim dim) { return dim == 1; });
    if (is_unit && !moved_.contains(value)) return value;
    for (const auto& [old, made] : made_) {
      if (old == value && made.perm == perm) return made.x;
    }
    const Transposed source = source_of(value);
    const Ints leading = identity_perm(std::ssize(perm) - value->rank());
    const Ints order = composed(with_axes(source.perm, leading), inverse(perm));
    Shape shape = source.x->type.shape.value_or(Shape(value->rank()));
    shape.insert(shape.begin(), leading.size(), 1);
    const Node* view = view_maker(*source.x);
    Value* x = view && !moves_data(shape, order) ? patch_.reshape(view->input(0), permuted(shape, order)) : nullptr;
    if (x == nullptr && !moves_data(shape, order)) x = patch_.reshape(source.x, permuted(shape, order));
    if (x == nullptr) x = patch_.transpose(patch_.unsqueeze(source.x, leading), order);
    made_.emplace_back(value, Transposed{x, perm});
    return x;
  }

  // The driver drops the Transposes that nothing turns out to read.
  Verdict replace(Value* old, const Transposed& moved) {
    if (moved.x->rank() != std::ssize(moved.perm)) return refuse("a moved node would not accept its inputs");
    moved_[old] = moved;
    const bool is_a_view = keeps_order(*old, moved.perm);
    for (const Use& use : old->uses()) {
      Value* result = use.node->output();
      Value* direct = is_a_view && is_free_view(use, old->graph) && !region_.find(use.node)
                          ? patch_.reshape(moved.x, *result->shape())
                          : nullptr;
      if (direct) std::ignore = patch_.replace(result, direct);
      if (!is_free_transpose(*use.node, old->graph)) continue;
      const Ints perm = composed(moved.perm, *transpose_perm(*use.node));
      std::ignore = patch_.replace(result, patch_.transpose(moved.x, perm));
    }
    Value* view = is_a_view ? patch_.reshape(moved.x, *old->shape()) : nullptr;
    return patch_.replace(old, view ? view : patch_.transpose(moved.x, moved.perm));
  }

  const Region& region_;
  Patch& patch_;
  std::unordered_map<const Value*, Transposed> moved_;
  std::vector<std::pair<const Value*, Transposed>> made_;
};

// f(T(x)) = T(f'(x)) for every operator f of a region
Verdict sink_transposes(Node& root, Patch& patch) {
  const std::optional<Ints> perm = transpose_perm(root);
  if (!perm || !root.input(0)->shape()) return refuse("the rank of its input is unknown");
  const Region narrow(root, *perm, false, patch.opset());
  const Region wide(root, *perm, true, patch.opset());
  const Region& best = wide.gain() > narrow.gain() ? wide : narrow;
  if (best.gain() <= Region::Gain()) return refuse("moving it past its readers would save no Transpose");
  return Sinking(best, patch).run();
}

}  // namespace

Patterns sinking_patterns() {
  return {{"SinkTransposes",
           {Op::Transpose},
           sink_transposes,
           "f(T(x), T(y)) = T(f'(x, y)) through branches and joins, until Transposes cancel",
           Gate::Always,
           Op::Other,
           true}};
}

}  // namespace onnxslim
