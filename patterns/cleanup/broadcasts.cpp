// Repetition that the readers' own broadcasting would do anyway.
#include <algorithm>
#include <map>

#include "lib/ops/views.h"
#include "patterns/cleanup/elements.h"
#include "patterns/idioms.h"
#include "patterns/layout/chain.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// Values whose shapes a patch may shrink. Masks take about ten; the limit keeps long chains linear.
constexpr size_t kMostShrunk = 24;

Shape padded_to(const Value& small, int64_t rank) {
  Shape shape(rank - small.rank(), 1);
  shape.append_range(*small.shape());
  return shape;
}

/// Whether `large` has each element of `small` at least once.
bool holds_all_of(const Value& large, const Value& small) {
  return std::ranges::equal(*large.shape(), padded_to(small, large.rank()),
                            [](Dim size, Dim own) { return size == own || provably_positive(size); });
}

/// Whether the reader gives the same numbers, at most fewer times, if it reads `small` instead. It must not fail on
/// them either, which it may have escaped by having no elements.
bool tolerates(const Use& use, const Value& small) {
  const Node& reader = *use.node;
  const Value& large = *reader.input(use.index);
  if (small.rank() > large.rank()) return false;
  if (reader.op == Op::Identity && reader.output()->is_graph_output()) return false;  // Writing may have added it.
  if (reader.op == Op::MatMul) {  // ONNX Runtime's does not broadcast 1 against 0.
    return small.rank() >= 2 && reader.input(1 - use.index)->rank() >= 2 && holds_all_of(large, small) &&
           std::ranges::equal(std::span(*small.shape()).last(2), std::span(*large.shape()).last(2));
  }
  if (is_view(reader)) {
    return use.index == 0 &&
           (added_unit_axes(*large.shape(), *reader.output()->shape()) ||
            (lacks_only_leading_ones(&small, &large) && lacks_only_leading_ones(&small, reader.output())));
  }
  if (reader.op == Op::Gather) {
    if (use.index != 1 || axis_of(reader, 0) != 0) return false;
    const std::optional<double> index = scalar_in(&small);
    return holds_all_of(large, small) ||
           (index >= 0 && provably_lt(static_cast<int64_t>(*index), reader.input(0)->shape()->front()));
  }
  if ((reader.op == Op::Div || reader.op == Op::Mod) && !is_float(large.dtype())) {
    return holds_all_of(large, small) || fill_of(reader.input(1)) > 0;
  }
  if (reader.op == Op::Expand || info_of(reader.op).kind == OpKind::Unary) return use.index == 0;
  return info_of(reader.op).kind == OpKind::Broadcasting && reader.op != Op::PRelu;
}

/// What broadcasts to the result of a view that `tolerates` it, as `small` does to the view's input.
Value* viewed_alike(Patch& patch, const Node& view, Value* small) {
  const Shape& from = *view.input(0)->shape();
  const std::optional<Ints> added = added_unit_axes(from, *view.output()->shape());
  if (!added) return small->rank() <= view.output()->rank() ? small : nullptr;
  Shape shape = padded_to(*small, std::ssize(from));
  for (const int64_t axis : *added) shape.insert(shape.begin() + axis, 1);
  while (std::ssize(shape) > small->rank() && shape.front() == 1) shape.erase(shape.begin());
  return patch.reshape(small, shape);
}

/// Follows a repeated value through its readers for as long as they can do with the unrepeated one.
class Shrinker {
 public:
  /// `sizes` is a list that expands the source to the root's result, or null.
  Shrinker(Node& root, Patch& patch, Value* sizes) : root_(root), patch_(patch), sizes_(sizes) {}

  Verdict run(Value* source) {
    if (!source->shape() || !root_.output()->shape()) return refuse("a rank is unknown");
    note(root_.output(), source);
    for (size_t next = 0; next < pending_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
      if (next == kMostShrunk) return refuse("no reader near it restores the shape");
      // In running order, so that a reader is rebuilt after the other readers whose results it takes.
      std::vector<Use> uses = pending_[next]->uses();
      std::ranges::sort(uses, {}, [](const Use& use) { return std::pair(use.node->position, use.node->id); });
      for (const Use& use : uses) {
        if (is_followed(use) && !rebuild(*use.node)) return refuse("a reader cannot be spelt without it");
      }
    }
    if (rebuilt_.size() == 1) return refuse("no reader broadcasts");
    for (const auto& [id, pair] : rebuilt_) {
      if (const Verdict verdict = settle(pair.first, pair.second); !verdict.accepted()) return verdict;
    }
    return {};
  }

 private:
  void note(Value* old, Value* small) {
    rebuilt_[old->id] = {old, small};
    if (!have_same_shape(old, small)) pending_.push_back(old);
  }

  bool is_followed(const Use& use) const {
    const Node& reader = *use.node;
    if (reader.graph != root_.graph || reader.kept || reader.contradictory || reader.outputs.size() != 1) return false;
    if (!reader.output() || !reader.output()->shape()) return false;
    // Later tools look for masks and scales by their rank.
    return tolerates(use, *rebuilt_.at(reader.input(use.index)->id).second) &&
           !(is_view(root_) && must_stay_recognisable(reader, patch_.options().aggressive));
  }

  bool rebuild(Node& reader) {
    Values inputs = reader.inputs();
    for (uint32_t index = 0; index < inputs.size(); ++index) {
      const auto found = inputs[index] ? rebuilt_.find(inputs[index]->id) : rebuilt_.end();
      if (found != rebuilt_.end() && is_followed({&reader, index})) inputs[index] = found->second.second;
    }
    if (!is_elementwise(reader.op) && reader.op != Op::Expand) sizes_ = nullptr;
    Value* small = is_view(reader) ? viewed_alike(patch_, reader, inputs.front()) : patch_.add_like(reader, inputs);
    if (!small || !small->shape()) return false;
    note(reader.output(), small);
    return true;
  }

  /// A value that has shrunk is repeated again for the readers that need it whole.
  Verdict settle(Value* old, Value* small) {
    if (have_same_shape(old, small)) return patch_.replace(old, small);
    const bool is_needed = !std::ranges::all_of(old->uses(), [&](const Use& use) { return is_followed(use); });
    if (!is_needed || old == root_.output()) return {};
    if (lacks_only_leading_ones(small, old)) return patch_.replace(old, patch_.reshape(small, *old->shape()));
    return sizes_ ? patch_.replace(old, patch_.add(Op::Expand, {small, sizes_}))
                  : refuse("a reader needs the repeated tensor");
  }

  Node& root_;
  Patch& patch_;
  Value* sizes_;
  std::map<uint32_t, std::pair<Value*, Value*>> rebuilt_;  // By id: the old value, and what stands for it.
  Values pending_;
};

Verdict leave_to_broadcasting(Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (root.op == Op::Expand) return Shrinker(root, patch, root.input(1)).run(x);
  const auto repeats = dims_in(root.input(1));
  const auto broadcasts = [](Dim size, Dim times) { return size == 1 || times == 1; };
  if (!repeats || !x->shape() || !std::ranges::equal(*x->shape(), *repeats, broadcasts)) {
    return refuse("it may repeat an axis of more than one entry");
  }
  return Shrinker(root, patch, nullptr).run(x);
}

Verdict broadcast_tiled_copies(Node& root, Patch& patch) {
  const std::optional<Transposed> transposed = as_transposed(root.input(0));
  const Node* tile = made_by(transposed ? transposed->x : root.input(0), Op::Tile);
  if (!tile || !tile->input(0)->shape() || !root.input(0)->shape() || !root.output()->shape())
    return refuse("it does not read a Tile");
  Value* x = transposed ? patch.transpose(tile->input(0), transposed->perm) : tile->input(0);
  const Shape& tiled = *root.input(0)->shape();
  const auto repeats = dims_in(tile->input(1));
  if (!x->shape() || !repeats || repeats->size() != tiled.size()) return refuse("the repeats are unknown");
  Shape once;
  Shape apart;
  for (size_t axis = 0; axis < tiled.size(); ++axis) {
    const Dim times = (*repeats)[transposed ? transposed->perm[axis] : axis];
    if (times != 1) {
      if (!once.empty()) once.emplace_back(1);
      apart.push_back(times);
    }
    once.push_back((*x->shape())[axis]);
    apart.push_back(once.back());
  }
  if (apart != *root.output()->shape()) return refuse("it does not give the copies an axis of their own");
  Value* source = patch.reshape(x, once);
  return source ? Shrinker(root, patch, nullptr).run(source) : refuse("one copy has no constant shape");
}

Verdict read_as_number(Node& root, Patch& patch) {
  const std::optional<double> fill = fill_of(root.output());
  if (!fill) return refuse("its elements are not proved to be one number");
  Value* sizes = root.op == Op::ConstantOfShape ? root.input(0) : nullptr;
  return Shrinker(root, patch, sizes).run(patch.scalar(root.output()->dtype(), *fill));
}

Verdict drop_leading_axes(Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (x->rank() >= root.output()->rank() || !lacks_only_leading_ones(x, root.output())) {
    return refuse("it does more than add leading axes");
  }
  return x->type.contents ? refuse("it reads sizes") : Shrinker(root, patch, nullptr).run(x);
}

}  // namespace

Patterns broadcast_patterns() {
  return {
      {"ImplicitBroadcast",
       {Op::Expand, Op::Tile},
       leave_to_broadcasting,
       "f(Expand(x), y) = f(x, y) where f broadcasts x as far, also several elementwise operators later"},
      {"TiledCopies",
       {Op::Reshape},
       broadcast_tiled_copies,
       "f(Reshape(Tile(x)), y) = f(x, y) where the Reshape gives the copies an axis that f broadcasts"},
      {"UniformOperand",
       {Op::And, Op::Cast, Op::ConstantOfShape, Op::Equal, Op::Gather, Op::GatherElements, Op::Greater,
        Op::GreaterOrEqual, Op::Less, Op::LessOrEqual, Op::Mul, Op::Or, Op::Slice, Op::Where},
       read_as_number,
       "f(u, y) = f(c, y) where every element of u is c, such as a comparison that ranges decide"},
      {"LeadingUnitAxes", ops_of_kind(OpKind::View), drop_leading_axes,
       "f(Unsqueeze(x, 0), y) = f(x, y) where f broadcasts"},
  };
}

}  // namespace onnxslim
