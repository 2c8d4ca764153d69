#include "lib/ops/reordering.h"

#include <algorithm>

#include "lib/ops/permutation.h"

namespace onnxslim {
namespace {

struct Piece {
  Dim size;
  int64_t factor = 0;
  int64_t axis = 0;
};

// Cuts two factorings of one count into the pieces that both are made of, none of size 1.
std::optional<std::vector<Piece>> common_pieces(Shape factors, Shape axes) {
  std::vector<Piece> pieces;
  int64_t factor = 0;
  int64_t axis = 0;
  while (true) {
    while (factor < std::ssize(factors) && factors[factor] == 1) ++factor;
    while (axis < std::ssize(axes) && axes[axis] == 1) ++axis;
    if (factor == std::ssize(factors) || axis == std::ssize(axes)) break;
    const Dim size = exact_div(factors[factor], axes[axis]).known() ? axes[axis] : factors[factor];
    factors[factor] = exact_div(factors[factor], size);
    axes[axis] = exact_div(axes[axis], size);
    if (!factors[factor].known() || !axes[axis].known() || factors[factor] == 0 || axes[axis] == 0) return std::nullopt;
    pieces.push_back({.size = size, .factor = factor, .axis = axis});
  }
  return factor == std::ssize(factors) && axis == std::ssize(axes) ? std::optional(pieces) : std::nullopt;
}

// The places of the pieces, stably sorted by a key.
template <typename Key>
Ints sorted_by(const std::vector<Piece>& pieces, Key key) {
  Ints places = identity_perm(std::ssize(pieces));
  std::ranges::stable_sort(places, {}, [&](int64_t place) { return key(pieces[place]); });
  return places;
}

}  // namespace

bool Reordering::transpose(const Shape& shape, const Ints& perm) {
  if (keeps_order()) {
    factors_ = {product(shape)};
    perm_ = {0};
  }
  const auto pieces = common_pieces(permuted(factors_, perm_), shape);
  if (!pieces) return false;
  const Ints new_axis = inverse(perm);
  const Ints in_source = sorted_by(*pieces, [&](const Piece& piece) { return perm_[piece.factor]; });
  const Ints in_result = sorted_by(*pieces, [&](const Piece& piece) { return new_axis[piece.axis]; });
  factors_.clear();
  for (const int64_t place : in_source) factors_.push_back((*pieces)[place].size);
  perm_ = composed(inverse(in_source), in_result);
  merge_neighbours();
  return std::ranges::all_of(factors_, &Dim::known);
}

void Reordering::merge_neighbours() {
  for (int64_t axis = std::ssize(perm_) - 1; axis > 0; --axis) {
    const int64_t factor = perm_[axis];
    if (factor != perm_[axis - 1] + 1) continue;
    factors_[factor - 1] = factors_[factor - 1] * factors_[factor];
    factors_.erase(factors_.begin() + factor);
    perm_ = without_axes(perm_, {axis});
  }
}

Reordering Reordering::inverted() const {
  Reordering result;
  result.factors_ = permuted(factors_, perm_);
  result.perm_ = inverse(perm_);
  return result;
}

std::optional<Shape> Reordering::factors_within(const Shape& source) const {
  const auto pieces = common_pieces(factors_, source);
  if (!pieces) return std::nullopt;
  Shape sizes;
  for (const Piece& piece : *pieces) sizes.push_back(piece.size);
  return sizes;
}

std::optional<Ints> Reordering::perm_for(const Shape& source, const Shape& result) const {
  const auto pieces = common_pieces(factors_, source);
  const auto units = std::ranges::count(source, Dim(1));
  if (!pieces || std::ssize(*pieces) + units != std::ssize(source)) return std::nullopt;
  const Ints new_place = inverse(perm_);
  Ints perm;
  for (const int64_t place : sorted_by(*pieces, [&](const Piece& piece) { return new_place[piece.factor]; })) {
    perm.push_back((*pieces)[place].axis);
  }
  const Shape& model = result.size() == source.size() && std::ranges::count(result, Dim(1)) == units ? result : source;
  auto unit = source.begin();
  for (int64_t axis = 0; axis < std::ssize(model); ++axis) {
    if (model[axis] != 1) continue;
    unit = std::find(unit, source.end(), Dim(1));
    perm.insert(perm.begin() + axis, unit++ - source.begin());
  }
  return perm;
}

}  // namespace onnxslim
