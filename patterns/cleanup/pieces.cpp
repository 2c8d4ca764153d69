#include "patterns/cleanup/pieces.h"

#include <algorithm>

#include "patterns/pattern.h"

namespace onnxslim {
namespace {

std::optional<Piece> piece_of_slice(const Node& slice) {
  std::optional<Piece> piece;
  for (const SliceAxis& axis : slice_axes(slice).value_or(std::vector<SliceAxis>())) {
    const Dim size = (*slice.input(0)->shape())[axis.axis];
    const SliceExtent extent = slice_extent(axis, size);
    if (axis.step == 1 && extent.count == size) continue;
    if (piece || axis.step != 1) return std::nullopt;
    piece = {.x = slice.input(0), .axis = axis.axis, .first = extent.first, .count = extent.count};
  }
  return piece;
}

std::optional<Piece> piece_of_split(const Node& split, const Value* value) {
  constexpr size_t kMostOutputs = 256;  // Each piece looks at all of them.
  const std::optional<int64_t> axis = axis_of(split, 0);
  if (!axis || split.outputs.size() > kMostOutputs) return std::nullopt;
  Piece piece{.x = split.input(0), .axis = *axis, .first = 0, .count = 0};
  for (const Value* output : split.outputs) {
    if (!output || !output->shape()) break;
    piece.first = piece.end();
    piece.count = (*output->shape())[*axis];
    if (output == value) return piece;
  }
  return std::nullopt;
}

std::optional<Piece> piece_of_gather(const Node& gather) {
  const std::optional<int64_t> axis = axis_of(gather, 0);
  const std::optional<Ints> indices = gather.input(1)->rank() <= 1 ? ints_in(gather.input(1)) : std::nullopt;
  if (!axis || !indices || indices->empty()) return std::nullopt;
  const auto jumps = [](int64_t index, int64_t next) { return next == 0 || Dim(next) - index != 1; };
  if (std::ranges::adjacent_find(*indices, jumps) != indices->end()) return std::nullopt;
  Piece piece{.x = gather.input(0), .axis = *axis, .first = indices->front(), .count = std::ssize(*indices)};
  if (indices->front() < 0) piece.first = piece.first + piece.size();
  return piece;
}

}  // namespace

std::optional<Piece> piece_in(const Value* value) {
  if (const Node* slice = made_by(value, Op::Slice)) return piece_of_slice(*slice);
  if (const Node* split = made_by(value, Op::Split)) return piece_of_split(*split, value);
  const Node* gather = made_by(value, Op::Gather);
  return gather ? piece_of_gather(*gather) : std::nullopt;
}

Value* add_piece(Patch& patch, const Piece& piece) {
  const Dim size = piece.size();
  if (piece.first == 0 && piece.count == size) return piece.x;
  const auto spelt = [&](Dim bound) -> Dim {
    if (bound == size) return INT64_MAX;
    if (bound.is_constant()) return bound.offset() >= 0 ? bound : Dim();
    return provably_lt(bound, size) ? bound - size : Dim();
  };
  const SliceAxis axis{.axis = piece.axis, .start = spelt(piece.first), .end = spelt(piece.end())};
  return axis.start.is_constant() && axis.end.is_constant() ? patch.slice(piece.x, {&axis, 1}) : nullptr;
}

}  // namespace onnxslim
