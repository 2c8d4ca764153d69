#include "lib/ops/reordering.h"

#include <algorithm>

#include "lib/ops/permutation.h"

namespace onnxslim {
namespace {

// The places of the pieces, stably sorted by a key.
template <typename Key>
Ints sorted_by(const std::vector<CommonFactor>& pieces, Key key) {
  Ints places = identity_perm(std::ssize(pieces));
  std::ranges::stable_sort(places, {}, [&](int64_t place) { return key(pieces[place]); });
  return places;
}

}  // namespace

std::optional<std::vector<CommonFactor>> common_factors(Shape first, Shape second) {
  std::vector<CommonFactor> factors;
  int64_t left = 0;
  int64_t right = 0;
  while (true) {
    while (left < std::ssize(first) && first[left] == 1) ++left;
    while (right < std::ssize(second) && second[right] == 1) ++right;
    if (left == std::ssize(first) || right == std::ssize(second)) break;
    const Dim size = exact_div(first[left], second[right]).known() ? second[right] : first[left];
    first[left] = exact_div(first[left], size);
    second[right] = exact_div(second[right], size);
    if (!first[left].known() || !second[right].known() || first[left] == 0 || second[right] == 0) return std::nullopt;
    factors.push_back({.size = size, .first = left, .second = right});
  }
  return left == std::ssize(first) && right == std::ssize(second) ? std::optional(factors) : std::nullopt;
}

bool Reordering::transpose(const Shape& shape, const Ints& perm) {
  Reordering next;
  next.factors_ = shape;
  next.perm_ = perm;
  next.simplify();
  if (keeps_order()) {
    *this = std::move(next);
  } else if (!next.keeps_order()) {
    const auto pieces = common_factors(permuted(factors_, perm_), next.factors_);
    if (!pieces) return false;
    const Ints new_axis = inverse(next.perm_);
    const Ints in_source = sorted_by(*pieces, [&](const CommonFactor& piece) { return perm_[piece.first]; });
    const Ints in_result = sorted_by(*pieces, [&](const CommonFactor& piece) { return new_axis[piece.second]; });
    factors_.clear();
    for (const int64_t place : in_source) factors_.push_back((*pieces)[place].size);
    perm_ = composed(inverse(in_source), in_result);
    simplify();
  }
  return std::ranges::all_of(factors_, &Dim::known);
}

bool Reordering::append(const Reordering& next, Dim blocks) {
  Shape shape{blocks};
  shape.append_range(next.factors_);
  return transpose(shape, with_axes(next.perm_, {0}));
}

// Drops factors of 1, and then merges those that stay neighbours.
void Reordering::simplify() {
  const auto drop = [&](int64_t axis) {
    factors_.erase(factors_.begin() + perm_[axis]);
    perm_ = without_axes(perm_, {axis});
  };
  for (int64_t axis = std::ssize(perm_) - 1; axis >= 0; --axis) {
    if (factors_[perm_[axis]] == 1) drop(axis);
  }
  for (int64_t axis = std::ssize(perm_) - 1; axis > 0; --axis) {
    if (perm_[axis] != perm_[axis - 1] + 1) continue;
    factors_[perm_[axis - 1]] = factors_[perm_[axis - 1]] * factors_[perm_[axis]];
    drop(axis);
  }
}

std::optional<Reordering> Reordering::with_rows(Dim from, Dim to) const {
  if (keeps_order()) return Reordering();
  if (perm_.back() != std::ssize(perm_) - 1) return std::nullopt;
  Shape shape = factors_;
  shape.back() = exact_div(shape.back(), from) * to;
  Reordering result;
  return result.transpose(shape, perm_) ? std::optional(result) : std::nullopt;
}

Reordering Reordering::inverted() const {
  Reordering result;
  result.factors_ = permuted(factors_, perm_);
  result.perm_ = inverse(perm_);
  return result;
}

std::optional<Shape> Reordering::factors_within(const Shape& source) const {
  const auto pieces = common_factors(factors_, source);
  if (!pieces) return std::nullopt;
  Shape sizes;
  for (const CommonFactor& piece : *pieces) sizes.push_back(piece.size);
  return sizes;
}

std::optional<Ints> Reordering::perm_for(const Shape& source, const Shape& result) const {
  const auto pieces = common_factors(factors_, source);
  const auto units = std::ranges::count(source, Dim(1));
  if (!pieces || std::ssize(*pieces) + units != std::ssize(source)) return std::nullopt;
  const Ints new_place = inverse(perm_);
  Ints perm;
  for (const int64_t place : sorted_by(*pieces, [&](const CommonFactor& piece) { return new_place[piece.first]; })) {
    perm.push_back((*pieces)[place].second);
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
