#include "patterns/fusion/lockstep.h"

#include <algorithm>
#include <deque>

#include "lib/eval/equality.h"
#include "patterns/attention/support.h"
#include "patterns/idioms.h"

namespace onnxslim {
namespace {

constexpr size_t kMostSteps = 24;
constexpr size_t kMostReaders = 4;

using Nodes = std::vector<const Node*>;

bool are_equal(const Value* a, const Value* b) {
  constexpr int64_t kSmall = 16;
  return a == b || (a && b && a->constant && b->constant && a->constant->count() <= kSmall &&
                    are_identical(*a->constant, *b->constant));
}

class Lockstep {
 public:
  Lockstep(Patch& patch, const Lanes& start) : patch_(patch), found_{start} {}

  int64_t run() {
    for (size_t next = 0; next < found_.size() && steps_ < kMostSteps; ++next) {
      const Lanes& lanes = found_[next];
      if (std::ranges::any_of(lanes.pieces, [](const Value* piece) { return piece->uses().size() > kMostReaders; }))
        continue;
      for (const Use& use : lanes.pieces.front()->uses()) {
        const Nodes nodes = twins_of(*use.node, lanes);
        if (nodes.empty() || !step(nodes, lanes)) continue;
        merged_.append_range(nodes);
        ++steps_;
      }
    }
    for (const Lanes& lanes : found_) split_if_needed(lanes);
    return static_cast<int64_t>(steps_);
  }

 private:
  const Lanes* lanes_of(const Value* first) const {
    const auto found = std::ranges::find_if(found_, [&](const Lanes& lanes) { return lanes.pieces.front() == first; });
    return found == found_.end() ? nullptr : &*found;
  }

  // Whether `other` does in its lane what `first` does in the first. Constants may differ, and so may a layout.
  bool is_twin(const Node& first, const Node& other, size_t lane) const {
    if (other.op != first.op || other.graph != found_.front().pieces.front()->graph || other.kept ||
        other.contradictory || other.inputs().size() != first.inputs().size() ||
        other.outputs.size() != first.outputs.size() || std::ranges::contains(merged_, &other) ||
        std::ranges::any_of(other.outputs, [](const Value* out) { return !out || !out->shape(); })) {
      return false;
    }
    if (first.op == Op::Reshape || first.op == Op::Transpose)
      return other.input(0) == lanes_of(first.input(0))->pieces[lane];
    const auto corresponds = [&](const Value* a, const Value* b) {
      if (const Lanes* lanes = lanes_of(a)) return lanes->pieces[lane] == b;
      return are_equal(a, b) ||
             (a && b && a->constant && b->constant && info_of(first.op).kind == OpKind::Broadcasting);
    };
    const bool is_swapped = (first.op == Op::Add || first.op == Op::Mul) &&
                            corresponds(first.input(0), other.input(1)) && corresponds(first.input(1), other.input(0));
    return std::ranges::is_permutation(first.attributes, other.attributes, same_attribute) &&
           (is_swapped || std::ranges::equal(first.inputs(), other.inputs(), corresponds));
  }

  Nodes twins_of(const Node& first, const Lanes& lanes) const {
    Nodes nodes;
    if (!is_elementwise(first.op) && first.op != Op::Concat && first.input(0) != lanes.pieces.front()) return {};
    for (size_t lane = 0; lane < lanes.pieces.size(); ++lane) {
      const auto& uses = lanes.pieces[lane]->uses();
      const auto twin = std::ranges::find_if(
          uses, [&](const Use& use) { return (lane > 0 || use.node == &first) && is_twin(first, *use.node, lane); });
      if (twin == uses.end() || std::ranges::contains(nodes, twin->node)) return {};
      nodes.push_back(twin->node);
    }
    return nodes;
  }

  void note(const Nodes& nodes, size_t output, Value* whole, int64_t axis, const Ints& sizes) {
    Lanes& lanes = found_.emplace_back(Values(), whole, axis, sizes);
    for (const Node* node : nodes) lanes.pieces.push_back(node->output(output));
  }

  bool step(const Nodes& nodes, const Lanes& from) {
    const Node& first = *nodes.front();
    if (first.op == Op::Reshape) return reshape(nodes, from);
    if (first.op == Op::Transpose) return transpose(nodes, from);
    const auto slices = first.op == Op::Slice ? slice_axes(first) : std::nullopt;
    const bool is_across =
        (slices && !std::ranges::contains(*slices, from.axis, &SliceAxis::axis)) ||
        ((first.op == Op::Split || first.op == Op::Concat) && axis_of(first, 0).value_or(from.axis) != from.axis);
    if ((!is_across && !is_elementwise(first.op)) || first.op == Op::PRelu ||
        first.output()->rank() != from.whole->rank())
      return false;
    const bool may_be_rotary = is_across || (first.op == Op::Mul && from.whole->rank() == 4);
    if ((may_be_rotary && may_introduce(patch_, Op::RotaryEmbedding)) || must_stay_recognisable(first, true))
      return false;
    Values inputs = first.inputs();
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Lanes* lanes = lanes_of(inputs[index]);
      if (lanes &&
          (lanes->axis != from.axis || lanes->sizes != from.sizes || lanes->whole->rank() != from.whole->rank()))
        return false;
      if (!lanes && first.op == Op::Concat) return false;
      if (lanes || info_of(first.op).kind == OpKind::Broadcasting) {
        inputs[index] = lanes ? lanes->whole : operand(nodes, index, from);
        if (!inputs[index]) return false;
      }
    }
    const Values results = patch_.add_like(first, inputs, first.attributes);
    for (size_t output = 0; output < results.size(); ++output)
      note(nodes, output, results[output], from.axis, from.sizes);
    return true;
  }

  // The other input of an elementwise node: one for all lanes, or their constants joined.
  Value* operand(const Nodes& nodes, size_t index, const Lanes& from) {
    Values operands;
    for (size_t lane = 0; lane < nodes.size(); ++lane) {
      const Node& node = *nodes[lane];
      const Lanes* other = node.inputs().size() == 2 ? lanes_of(nodes.front()->input(1 - index)) : nullptr;
      operands.push_back(node.input(other && node.input(index) == other->pieces[lane] ? 1 - index : index));
    }
    Value* first = operands.front();
    const int64_t axis = from.axis - (from.whole->rank() - first->rank());
    if (!first->shape()) return nullptr;
    if (axis < 0 || first->shape()->at(axis) == 1) {
      if (std::ranges::all_of(operands, [&](const Value* one) { return are_equal(first, one); })) return first;
      if (axis < 0) return nullptr;
    }
    for (size_t lane = 0; lane < nodes.size(); ++lane) {
      Shape wanted = *first->shape();
      wanted[axis] = from.sizes[lane];
      if (!operands[lane]->constant || operands[lane]->type.shape != wanted ||
          operands[lane]->dtype() != first->dtype())
        return nullptr;
    }
    return patch_.concat(operands, axis);
  }

  // Each lane's axis is split alike, as into heads, and the axes before it stay.
  bool reshape(const Nodes& nodes, const Lanes& from) {
    Shape shape = *nodes.front()->output()->shape();
    const auto axis = static_cast<size_t>(from.axis);
    if (shape.size() <= axis ||
        !std::ranges::equal(std::span(shape).first(axis), std::span(*from.whole->shape()).first(axis)))
      return false;
    const Dim inner = product(std::span(*from.whole->shape()).subspan(axis + 1));
    Ints sizes;
    for (size_t lane = 0; lane < nodes.size(); ++lane) {
      const Shape& own = *nodes[lane]->output()->shape();
      if (own.size() != shape.size() || !own[axis].is_constant()) return false;
      shape[axis] = own[axis];
      if (own != shape || product(std::span(own).subspan(axis)) != inner * from.sizes[lane]) return false;
      sizes.push_back(own[axis].offset());
    }
    shape[axis] = std::ranges::fold_left(sizes, int64_t{0}, std::plus());
    Value* whole = patch_.reshape(from.whole, shape);
    if (whole) note(nodes, 0, whole, from.axis, sizes);
    return whole != nullptr;
  }

  // The whole takes the commonest order. A lane with another, as a key has, gets the difference after the Split.
  bool transpose(const Nodes& nodes, const Lanes& from) {
    std::vector<Ints> perms;
    for (const Node* node : nodes) perms.push_back(transpose_perm(*node).value_or(Ints()));
    const Ints common = std::ranges::max(perms, {}, [&](const Ints& perm) {
      return std::pair(std::ranges::count(perms, perm), perm.empty() ? 0 : perm.back());
    });
    const auto sharers = static_cast<size_t>(std::ranges::count(perms, common));
    if (sharers < 2 || std::ranges::contains(perms, Ints())) return false;
    const auto place_of = [&](int64_t axis) -> int64_t { return std::ranges::find(common, axis) - common.begin(); };
    Value* whole = patch_.transpose(from.whole, common);
    if (sharers == nodes.size()) {
      note(nodes, 0, whole, place_of(from.axis), from.sizes);
      return true;
    }
    const Values pieces = patch_.split(whole, place_of(from.axis), from.sizes);
    for (size_t lane = 0; lane < nodes.size(); ++lane) {
      std::ranges::transform(perms[lane], perms[lane].begin(), place_of);
      std::ignore = patch_.replace(nodes[lane]->output(), patch_.transpose(pieces[lane], perms[lane]));
    }
    return true;
  }

  void split_if_needed(const Lanes& lanes) {
    const auto is_needed = [&](const Value* piece) {
      return std::ranges::any_of(piece->uses(),
                                 [&](const Use& use) { return !std::ranges::contains(merged_, use.node); });
    };
    if (std::ranges::none_of(lanes.pieces, is_needed)) return;
    const Values pieces = patch_.split(lanes.whole, lanes.axis, lanes.sizes);
    for (size_t lane = 0; lane < pieces.size(); ++lane) {
      if (is_needed(lanes.pieces[lane])) std::ignore = patch_.replace(lanes.pieces[lane], pieces[lane]);
    }
  }

  Patch& patch_;
  std::deque<Lanes> found_;
  Nodes merged_;
  size_t steps_ = 0;
};

}  // namespace

int64_t run_in_lockstep(Patch& patch, const Lanes& start) { return Lockstep(patch, start).run(); }

}  // namespace onnxslim
