// Tensors cut along one axis, and put together again.
#include <algorithm>
#include <ranges>

#include "patterns/cleanup/pieces.h"
#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// Each reader of a Concat looks at all its parts.
constexpr size_t kMostParts = 256;

Dim size_along(const Value* value, int64_t axis) {
  return value && axis < value->rank() ? (*value->shape())[axis] : Dim();
}

bool is_along(const Node* node, Op op, int64_t axis) {
  return node && node->op == op && !node->contradictory && !node->kept && axis_of(*node, 0) == axis;
}

Verdict flatten_concats(Node& root, Patch& patch) {
  const std::optional<int64_t> axis = axis_of(root, 0);
  if (!axis) return refuse("the rank is unknown");
  if (has_one_use(root.output())) {
    const Node* reader = root.output()->only_reader();
    if (reader->graph == root.graph && is_along(reader, Op::Concat, *axis))
      return refuse("the Concat that reads it goes first");
  }
  Values parts;
  for (Values stack(root.inputs().rbegin(), root.inputs().rend()); !stack.empty();) {
    Value* part = stack.back();
    stack.pop_back();
    const Node* inner = part ? sole_producer(part) : nullptr;
    if (is_along(inner, Op::Concat, *axis) && inner->graph == root.graph) {
      stack.append_range(inner->inputs() | std::views::reverse);
    } else if (size_along(part, *axis) != 0) {
      parts.push_back(part);
    }
  }
  if (parts == root.inputs() || parts.empty()) return refuse("no part is empty, or a Concat that only it reads");
  return patch.replace_root(patch.concat(parts, *axis));
}

std::optional<Piece> piece_along(const Value* value, int64_t axis) {
  const std::optional<Piece> piece = piece_in(value);
  return piece && piece->axis == axis && piece->x->rank() == value->rank() ? piece : std::nullopt;
}

Verdict rejoin_pieces(Node& root, Patch& patch) {
  const std::optional<int64_t> axis = axis_of(root, 0);
  if (!axis) return refuse("the rank is unknown");
  Values parts;
  for (size_t index = 0, end = 0; index < root.inputs().size(); index = end) {
    std::optional<Piece> run = piece_along(root.input(index), *axis);
    for (end = index + 1; run && end < root.inputs().size(); ++end) {
      const std::optional<Piece> next = piece_along(root.input(end), *axis);
      if (!next || next->x != run->x || next->first != run->end()) break;
      run->count = run->count + next->count;
    }
    if (Value* joined = run && end > index + 1 ? add_piece(patch, *run) : nullptr) {
      parts.push_back(joined);
    } else {
      parts.append_range(std::span(root.inputs()).subspan(index, end - index));
    }
  }
  if (parts == root.inputs()) return refuse("no two neighbours are neighbouring pieces of one tensor");
  return patch.replace_root(patch.concat(parts, *axis));
}

/// A piece of a Concat along its axis, as whole parts or as a piece of one.
Value* piece_from_parts(Patch& patch, const Piece& piece) {
  const Node* concat = piece.x->producer;
  if (!is_along(concat, Op::Concat, piece.axis) || concat->inputs().size() > kMostParts) return nullptr;
  Values whole_parts;
  Dim offset = 0;
  for (Value* part : concat->inputs()) {
    const Dim end = offset + size_along(part, piece.axis);
    if (offset == piece.first || !whole_parts.empty()) whole_parts.push_back(part);
    if (!whole_parts.empty() && end == piece.end()) return patch.concat(whole_parts, piece.axis);
    if (provably_le(offset, piece.first) && provably_le(piece.end(), end)) {
      return add_piece(patch, {.x = part, .axis = piece.axis, .first = piece.first - offset, .count = piece.count});
    }
    offset = end;
  }
  return nullptr;
}

Verdict cut_before_concat(Node& root, Patch& patch) {
  if (!made_by(root.input(0), Op::Concat)) return refuse("it does not read a Concat");
  for (Value* output : root.outputs) {
    if (output == nullptr || output->uses().empty()) continue;
    const std::optional<Piece> piece = piece_in(output);
    Value* result = piece ? piece_from_parts(patch, *piece) : nullptr;
    if (!result || !output->shape()) return refuse("it is not proved to take whole parts, or from one part");
    const Verdict replaced =
        patch.replace(output, output->rank() < result->rank() ? patch.reshape(result, *output->shape()) : result);
    if (!replaced.accepted()) return replaced;
  }
  return {};
}

/// A piece, and the value that it becomes: itself, or the view that gives a gathered entry its axis back.
struct Sibling {
  int64_t first = 0;
  int64_t count = 0;
  Value* result = nullptr;
};

std::optional<Sibling> sibling_in(const Node& node, const Piece& model) {
  const std::optional<Piece> piece = node.op == Op::Split || node.kept ? std::nullopt : piece_in(node.output());
  if (!piece || piece->x != model.x || piece->axis != model.axis || !node.output()->shape()) return std::nullopt;
  if (!piece->first.is_constant() || !piece->count.is_constant() || !provably_positive(piece->count) ||
      !provably_le(piece->end(), piece->size())) {
    return std::nullopt;
  }
  Sibling sibling{.first = piece->first.offset(), .count = piece->count.offset(), .result = node.output()};
  const Node* view = node.output()->rank() < model.x->rank() ? node.output()->only_reader() : nullptr;
  if (view && is_view(*view) && view->graph == node.graph && view->input(0) == node.output() &&
      view->output()->shape()) {
    sibling.result = view->output();
  }
  return sibling;
}

Verdict split_for_siblings(Node& root, Patch& patch) {
  const std::optional<Piece> piece = piece_in(root.output());
  if (!piece || piece->first != 0 || !piece->size().is_constant())
    return refuse("it does not take the start of a static axis");
  if (piece->x->type.contents || piece->x->uses().size() < 2) return refuse("it reads sizes, or has no siblings");
  std::vector<Sibling> siblings;
  for (const Use& use : piece->x->uses()) {
    if (use.index != 0 || use.node->graph != root.graph) continue;
    if (const std::optional<Sibling> sibling = sibling_in(*use.node, *piece)) siblings.push_back(*sibling);
  }
  std::ranges::sort(siblings, {}, [](const Sibling& s) { return std::tuple(s.first, s.count, s.result->id); });
  Ints sizes;
  Values results;
  int64_t covered = 0;
  for (const Sibling& sibling : siblings) {
    if (sibling.first != covered) continue;
    covered += sibling.count;
    sizes.push_back(sibling.count);
    results.push_back(sibling.result);
  }
  // Split also copies the rest that nothing reads.
  const int64_t rest = piece->size().offset() - covered;
  if (results.size() < 2 || rest > covered / 2) return refuse("its siblings do not cover the axis");
  if (rest > 0) sizes.push_back(rest);
  const Values pieces = patch.split(piece->x, piece->axis, sizes);
  for (size_t index = 0; index < results.size(); ++index) {
    const Verdict replaced = patch.replace(results[index], patch.reshape(pieces[index], *results[index]->shape()));
    if (!replaced.accepted()) return replaced;
  }
  return {};
}

Verdict merge_splits(Node& root, Patch& patch) {
  const std::optional<int64_t> axis = axis_of(root, 0);
  const Node* outer = has_one_use(root.input(0)) ? root.input(0)->producer : nullptr;
  if (!axis || !is_along(outer, Op::Split, *axis))
    return refuse("it is not the one reader of a Split along the same axis");
  if (outer->outputs.size() > kMostParts) return refuse("the first Split has too many pieces");
  Values results = outer->outputs;
  results.insert_range(results.erase(std::ranges::find(results, root.input(0))), root.outputs);
  Shape sizes;
  for (const Value* result : results) sizes.push_back(size_along(result, *axis));
  const std::optional<Ints> numbers = constants_of(sizes);
  if (!numbers) return refuse("a piece has a dynamic size");
  const Values pieces = patch.split(outer->input(0), *axis, *numbers);
  for (size_t index = 0; index < results.size(); ++index) {
    if (const Verdict replaced = patch.replace(results[index], pieces[index]); !replaced.accepted()) return replaced;
  }
  return {};
}

}  // namespace

Patterns concat_patterns() {
  return {
      {"NestedConcat",
       {Op::Concat},
       flatten_concats,
       "Concat(Concat(a, b), c, empty) = Concat(a, b, c) along one axis"},
      {"ConcatOfPieces", {Op::Concat}, rejoin_pieces, "Concat(x[a:b], x[b:c]) = x[a:c]; Concat(Split(x)) = x"},
      {"PieceOfConcat",
       {Op::Gather, Op::Slice, Op::Split},
       cut_before_concat,
       "A Slice, Gather or Split of a Concat takes from its parts"},
      {"SiblingsToSplit",
       {Op::Gather, Op::Slice},
       split_for_siblings,
       "Slices or Gathers that cover an axis are one Split"},
      {"SplitChain", {Op::Split}, merge_splits, "A Split of a Split's piece along the same axis is one Split"},
  };
}

}  // namespace onnxslim
