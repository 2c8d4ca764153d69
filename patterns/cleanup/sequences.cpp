// Sequences and optionals whose elements are known, as plain tensors.
#include "lib/ops/sequences.h"

#include <algorithm>

#include "lib/ops/control_flow.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// The tensors that were put into a sequence, if it is short enough for inference to know each of them.
std::optional<Values> elements_of(const Value* sequence) {
  std::vector<const Node*> edits;
  for (;; sequence = edits.back()->input(0)) {
    if (!sequence->type.items) return std::nullopt;
    if (!made_by(sequence, Op::SequenceInsert) && !made_by(sequence, Op::SequenceErase)) break;
    edits.push_back(sequence->producer);
  }
  if (!made_by(sequence, Op::SequenceConstruct) && !made_by(sequence, Op::SequenceEmpty)) return std::nullopt;
  Values elements = sequence->producer->inputs();
  for (; !edits.empty(); edits.pop_back()) {
    const Node& edit = *edits.back();
    const auto position = sequence_position(edit, elements.size());
    if (!position) return std::nullopt;
    if (edit.op == Op::SequenceInsert) {
      elements.insert(elements.begin() + *position, edit.input(1));
    } else {
      elements.erase(elements.begin() + *position);
    }
  }
  return elements;
}

// SequenceAt([a, b, ...], 1) = b
Verdict sequence_element(Node& at, Patch& patch) {
  const auto elements = elements_of(at.input(0));
  if (!elements) return refuse("the elements of the sequence are not known");
  const auto position = sequence_position(at, elements->size());
  if (!position) return refuse("the position is not known");
  return patch.replace_root((*elements)[*position]);
}

// SequenceInsert([a, b], c) = SequenceConstruct(a, b, c)
Verdict sequence_at_once(Node& edit, Patch& patch) {
  const auto elements = elements_of(edit.output());
  if (!elements || elements->empty()) return refuse("the elements of the sequence are not known");
  return patch.replace_root(patch.add(Op::SequenceConstruct, *elements));
}

// ConcatFromSequence([a, b, ...]) = Concat(a, b, ...)
Verdict sequence_as_concat(Node& join, Patch& patch) {
  auto parts = elements_of(join.input(0));
  if (!parts || parts->empty()) return refuse("the elements of the sequence are not known");
  const int64_t written = join.int_or("axis", 0);
  if (join.int_or("new_axis", 0) == 0) return patch.replace_root(patch.concat(*parts, written));

  const Shape* stacked = join.output()->shape();
  const auto axis = stacked ? normalized_axis(written, std::ssize(*stacked)) : std::nullopt;
  if (!axis) return refuse("the rank is not known");
  if (parts->size() == 1) return patch.replace_root(patch.unsqueeze(parts->front(), {*axis}));
  // Stacking before an axis lays the elements out as joining along that axis does.
  if (*axis + 1 == std::ssize(*stacked))
    return refuse("it stacks on a last axis, which takes an Unsqueeze for each part");
  return patch.replace_root(patch.reshape(patch.concat(*parts, *axis), *stacked));
}

bool drops_axis(const Node& split) { return split.int_or("keepdims", 1) == 0; }

// ConcatFromSequence(SplitToSequence(x)) = x, along one axis
Verdict sequence_round_trip(Node& join, Patch& patch) {
  const Node* split = made_by(join.input(0), Op::SplitToSequence);
  if (!split || (drops_axis(*split) && split->input(1))) return refuse("the sequence is not the pieces of a tensor");
  const auto axis = axis_of(*split, 0);
  if (!axis || axis != normalized_axis(join.int_or("axis", 0), split->input(0)->rank()) ||
      drops_axis(*split) != (join.int_or("new_axis", 0) != 0)) {
    return refuse("the pieces are joined otherwise than they were split");
  }
  return patch.replace_root(split->input(0));
}

/// The pieces of a SplitToSequence that keeps its axis, or none.
Values pieces_of(const Node& split, Patch& patch) {
  const auto sizes = sequence_split_sizes(split);
  if (!sizes) return {};
  if (sizes->size() == 1) return {split.input(0)};
  const int64_t axis = split.int_or("axis", 0);
  if (const auto numbers = constants_of(*sizes)) return patch.split(split.input(0), axis, *numbers);
  Value* list = split.input(1);
  if (patch.opset() < 13 || !list || list->rank() != 1 || list->dtype() != DType::Int64) return {};
  return patch.add_node(Op::Split, {split.input(0), list}, {{"axis", axis}}, sizes->size());
}

/// What a SequenceAt takes from a SplitToSequence, cut straight from the tensor, or null.
Value* cut_piece(const Node& split, const Node& at, Patch& patch) {
  if (const auto chunk = sequence_chunk(at)) return patch.slice(split.input(0), {&*chunk, 1});
  if (!drops_axis(split)) return nullptr;
  const auto position = only_element(at.input(1)).constant();
  Value* index = position ? patch.constant(tensor_from_ints(DType::Int64, {}, Ints{*position})) : at.input(1);
  return index->rank() == 0 ? patch.gather(split.input(0), index, split.int_or("axis", 0)) : nullptr;
}

// SequenceAt(SplitToSequence(x), i) = Split(x)[i], or a Gather or Slice of x
Verdict sequence_as_split(Node& split, Patch& patch) {
  if (drops_axis(split) && split.input(1)) return refuse("the spec and runtimes differ on its pieces");
  std::vector<Node*> readers;
  for (const Use& use : split.output()->uses()) {
    if (use.node->op != Op::SequenceAt || use.node->graph != split.graph) return refuse("the sequence is read whole");
    readers.push_back(use.node);
  }
  std::ranges::sort(readers, {}, &Node::id);
  const Values pieces = drops_axis(split) ? Values() : pieces_of(split, patch);
  Verdict verdict = refuse("nothing reads the sequence");
  for (const Node* at : readers) {
    const auto position = sequence_position(*at, pieces.size());
    Value* piece = position ? pieces[*position] : cut_piece(split, *at, patch);
    if (!piece) return refuse("a position is not known");
    verdict = patch.replace(at->output(), piece);
  }
  return verdict;
}

// OptionalGetElement(Optional(x)) = x
Verdict optional_element(Node& get, Patch& patch) {
  Value* given = get.input(0);
  const Node* wrap = made_by(given, Op::Optional);
  if (wrap && wrap->input(0)) return patch.replace_root(wrap->input(0));
  const bool is_plain = given->type.kind == TypeKind::Tensor || given->type.kind == TypeKind::Sequence;
  return is_plain ? patch.replace_root(given) : refuse("the element is not known");
}

}  // namespace

Patterns sequence_patterns() {
  return {
      {"SequenceElement", {Op::SequenceAt}, sequence_element, "SequenceAt([a, b, ...], 1) = b"},
      {"SequenceAtOnce",
       {Op::SequenceInsert, Op::SequenceErase},
       sequence_at_once,
       "SequenceInsert([a, b], c) = SequenceConstruct(a, b, c)"},
      {"SequenceAsConcat",
       {Op::ConcatFromSequence},
       sequence_as_concat,
       "ConcatFromSequence([a, b, ...]) = Concat(a, b, ...)"},
      {"SequenceRoundTrip",
       {Op::ConcatFromSequence},
       sequence_round_trip,
       "ConcatFromSequence(SplitToSequence(x)) = x"},
      {"SequenceAsSplit", {Op::SplitToSequence}, sequence_as_split, "SequenceAt(SplitToSequence(x), i) = Split(x)[i]"},
      {"OptionalElement", {Op::OptionalGetElement}, optional_element, "OptionalGetElement(Optional(x)) = x"},
  };
}

}  // namespace onnxslim
