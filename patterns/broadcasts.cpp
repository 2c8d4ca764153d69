// Repetition that the readers' own broadcasting would do anyway.
#include <algorithm>
#include <map>

#include "patterns/elements.h"
#include "patterns/idioms.h"
#include "patterns/layout/chain.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// Values whose shapes a patch may shrink. Masks take about ten; the limit keeps long chains linear.
constexpr size_t kMostShrunk = 24;

bool matrix_product_tolerates(const Value& large, const Value& small, const Value& other) {
  if (small.rank() < 2 || other.rank() < 2) return false;
  for (int64_t from_end = 1; from_end <= large.rank(); ++from_end) {
    const Dim size = large.shape()->end()[-from_end];
    if (from_end <= small.rank() ? small.shape()->end()[-from_end] == size : size == 1) continue;
    // ONNX Runtime's MatMul does not broadcast 1 against 0.
    if (from_end <= 2 || !provably_positive(size)) return false;
  }
  return true;
}

/// Whether the reader gives the same numbers, at most fewer times, if it reads `small` instead. It must not fail on
/// them either, which it may have escaped by having no elements.
bool tolerates(const Use& use, const Value& small) {
  const Node& reader = *use.node;
  const Value& large = *reader.input(use.index);
  if (reader.op == Op::MatMul) return matrix_product_tolerates(large, small, *reader.input(1 - use.index));
  if (is_view(reader))
    return use.index == 0 && lacks_only_leading_ones(&small, &large) &&
           lacks_only_leading_ones(&small, reader.output());
  if (reader.op == Op::Gather) {
    const std::optional<double> index = use.index == 1 && axis_of(reader, 0) == 0 ? scalar_in(&small) : std::nullopt;
    return index >= 0 && provably_lt(static_cast<int64_t>(*index), reader.input(0)->shape()->front());
  }
  if ((reader.op == Op::Div || reader.op == Op::Mod) && !is_float(large.dtype())) return fill_of(reader.input(1)) > 0;
  if (reader.op == Op::Expand || info_of(reader.op).kind == OpKind::Unary) return use.index == 0;
  return info_of(reader.op).kind == OpKind::Broadcasting && reader.op != Op::PRelu;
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
      for (const Use& use : pending_[next]->uses()) {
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
    Value* small = is_view(reader) ? inputs.front() : patch_.add_like(reader, inputs);
    note(reader.output(), small);
    return small->shape() != nullptr;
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
