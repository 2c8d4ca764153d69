// Repetition that the readers' own broadcasting would do anyway.
#include <algorithm>
#include <map>

#include "patterns/elements.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// Values whose shapes a patch may shrink. Masks take about ten; the limit keeps long chains linear.
constexpr size_t kMostShrunk = 24;

/// The tensor that an Expand, a ConstantOfShape or a Tile of unit axes repeats.
Value* repeated_by(const Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (root.op == Op::ConstantOfShape) {
    const auto* fill = root.find<TensorPtr>("value");
    if (fill && (*fill)->count() != 1) return nullptr;
    return fill ? patch.constant(reshaped(**fill, {})) : patch.scalar(DType::Float, 0);
  }
  if (root.op == Op::Expand) return x;
  const auto repeats = dims_in(root.input(1));
  const auto broadcasts = [](Dim size, Dim times) { return size == 1 || times == 1; };
  return repeats && x->shape() && std::ranges::equal(*x->shape(), *repeats, broadcasts) ? x : nullptr;
}

/// Whether `reader` gives the same numbers, at most fewer times, if it reads `small` at this input.
bool tolerates(const Use& use, const Value& small) {
  const Node& reader = *use.node;
  if (reader.kept || reader.contradictory) return false;
  if (reader.op == Op::MatMul) {
    const Value& large = *reader.input(use.index);
    return small.rank() >= 2 && large.rank() >= 2 && reader.input(1 - use.index)->rank() >= 2 &&
           std::equal(small.shape()->end() - 2, small.shape()->end(), large.shape()->end() - 2);
  }
  if (reader.op == Op::Expand || info_of(reader.op).kind == OpKind::Unary) return use.index == 0;
  return info_of(reader.op).kind == OpKind::Broadcasting && reader.op != Op::PRelu;
}

/// Follows a repeated value through its readers for as long as they can do with the unrepeated one.
class Shrinker {
 public:
  Shrinker(Node& root, Patch& patch) : root_(root), patch_(patch), can_expand_again_(root.op != Op::Tile) {}

  Verdict run(Value* source) {
    note(root_.output(), source);
    for (size_t next = 0; next < pending_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
      if (next == kMostShrunk) return refuse("no reader near it restores the shape");
      for (const Use& use : pending_[next]->uses()) {
        if (is_followed(use)) rebuild(*use.node);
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
    return use.node->graph == root_.graph && use.node->outputs.size() == 1 && use.node->output()->shape() &&
           tolerates(use, *rebuilt_.at(use.node->input(use.index)->id).second);
  }

  void rebuild(Node& reader) {
    Values inputs = reader.inputs();
    for (uint32_t index = 0; index < inputs.size(); ++index) {
      const auto found = inputs[index] ? rebuilt_.find(inputs[index]->id) : rebuilt_.end();
      if (found != rebuilt_.end() && is_followed({&reader, index})) inputs[index] = found->second.second;
    }
    can_expand_again_ = can_expand_again_ && reader.op != Op::MatMul;
    note(reader.output(), patch_.add_like(reader, inputs));
  }

  /// A value that has shrunk is repeated again for the readers that need it whole.
  Verdict settle(Value* old, Value* small) {
    if (have_same_shape(old, small)) return patch_.replace(old, small);
    const bool is_needed = !std::ranges::all_of(old->uses(), [&](const Use& use) { return is_followed(use); });
    if (!is_needed || old == root_.output()) return {};
    if (!can_expand_again_) return refuse("a reader needs the repeated tensor");
    return patch_.replace(old, patch_.add(Op::Expand, {small, root_.inputs().back()}));
  }

  Node& root_;
  Patch& patch_;
  bool can_expand_again_;                                  // The root's list of sizes fits every value that has shrunk.
  std::map<uint32_t, std::pair<Value*, Value*>> rebuilt_;  // By id: the old value, and what stands for it.
  Values pending_;
};

Verdict leave_to_broadcasting(Node& root, Patch& patch) {
  Value* source = repeated_by(root, patch);
  if (!source || !source->shape() || !root.output()->shape()) return refuse("it is not proved to be a broadcast");
  return Shrinker(root, patch).run(source);
}

}  // namespace

Patterns broadcast_patterns() {
  return {
      {"ImplicitBroadcast",
       {Op::Expand, Op::Tile, Op::ConstantOfShape},
       leave_to_broadcasting,
       "f(Expand(x), y) = f(x, y) where f broadcasts x as far, also several elementwise operators later"},
  };
}

}  // namespace onnxslim
