// The bounds of a dim under the facts in force.
#include <algorithm>

#include "lib/dim/dim_table.h"
#include "lib/dim/factor.h"
#include "lib/dim/interval.h"

namespace onnxslim {
namespace {

// Splitting into cases is exponential in the number of atoms.
constexpr int kMaxSizeForCases = 16;

Interval smaller(Interval a, Interval b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }
Interval larger(Interval a, Interval b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

Interval quotient_range(Dim numerator, Dim divisor) {
  if (divisor.is_constant()) return floor_divided(numerator.range(), divisor.offset());
  if (!provably_nonnegative(divisor)) return {};
  return hull(floor_divided(numerator.range(), std::max<int64_t>(divisor.range().low, 1)), {0, 0});
}

Interval atom_range(const Atom& atom) {
  const auto operand = [&](size_t index) { return atom.operands[index].range(); };
  switch (atom.kind) {
    case AtomKind::InputDim:
    case AtomKind::UnknownDim:
      return {.low = 0};
    case AtomKind::Element:
      return {};
    case AtomKind::FloorDiv:
      return quotient_range(atom.operands[0], atom.operands[1]);
    case AtomKind::Min:
      return smaller(operand(0), operand(1));
    case AtomKind::Max:
      return larger(operand(0), operand(1));
    case AtomKind::NonzeroOr:
      return hull(larger(operand(0), {1, 1}), operand(1));
    case AtomKind::Broadcast:
    case AtomKind::Either:
      break;
  }
  Interval range = operand(0);
  for (size_t index = 1; index < atom.operands.size(); ++index) range = hull(range, operand(index));
  return intersection(range, {.low = 0});
}

Interval term_by_term(Dim dim, const std::function<Interval(const Atom&)>& range_of) {
  if (!dim.is_symbolic()) return dim.range();
  Interval sum{0, 0};
  for (const Term& term : dim.polynomial()->terms) {
    Interval range{1, 1};
    for (const Atom* atom : term.atoms) range = range * range_of(*atom);
    sum = sum + scaled(range, term.coefficient);
  }
  return shifted(sum, dim.offset());
}

// Counting each atom from its lowest value shows that (a - 1) * (b - 1), multiplied out, is positive for a, b >= 2.
Interval from_lowest_values(Dim dim) {
  const auto lowest = [](const Atom& atom) { return std::max<int64_t>(atom.dim().range().low, 0); };
  const Dim moved = map_atoms(dim, [&](const Atom& atom) { return atom.dim() + lowest(atom); });
  return term_by_term(moved, [&](const Atom& atom) { return shifted(atom.dim().range(), -lowest(atom)); });
}

// The range of `rest + factor * atom` with the atom written out, which sees that `a - min(a, b)` is never negative.
Interval by_cases(Dim rest, int64_t factor, const Atom& atom) {
  const auto with = [&](size_t index) { return (rest + (atom.operands[index] * factor)).range(); };
  if (atom.kind == AtomKind::Min || atom.kind == AtomKind::Max) {
    return (atom.kind == AtomKind::Min) == (factor > 0) ? smaller(with(0), with(1)) : larger(with(0), with(1));
  }
  if (atom.kind == AtomKind::FloorDiv) {
    const std::optional<int64_t> divisor = atom.operands[1].constant();
    if (!divisor) return {};
    const Interval less_remainder = scaled({1 - *divisor, 0}, factor);
    return unscaled(((rest * *divisor) + (atom.operands[0] * factor)).range() + less_remainder, *divisor);
  }
  Interval range = with(0);
  for (size_t index = 1; index < atom.operands.size(); ++index) range = hull(range, with(index));
  return range;
}

Interval derived_range(const Polynomial& polynomial) {
  const Dim dim(&polynomial, 0);
  if (const Atom* atom = as_atom(dim)) return atom_range(*atom);
  Interval range = term_by_term(dim, [](const Atom& atom) { return atom.dim().range(); });
  if (polynomial.terms.size() == 1 || polynomial.size > kMaxSizeForCases) return range;
  if (polynomial.terms.front().atoms.size() > 1) range = intersection(range, from_lowest_values(dim));

  // Terms of one atom come last, and the newest of them is the outermost.
  for (size_t index = polynomial.terms.size(); index-- > 0;) {
    const Term& term = polynomial.terms[index];
    if (term.atoms.size() > 1 || term.atoms.front()->is_symbol()) continue;
    return intersection(range, by_cases(dim - to_dim(term), term.coefficient, *term.atoms.front()));
  }
  return range;
}

Interval range_of(const Polynomial& polynomial) {
  const DimTable& table = *polynomial.table;
  if (polynomial.range_epoch != table.epoch()) {
    const auto [scale, part] = primitive_part(polynomial);
    polynomial.range = part == &polynomial ? intersection(derived_range(polynomial), table.stated_bounds(polynomial))
                                           : scaled(range_of(*part), scale);
    polynomial.range_epoch = table.epoch();
  }
  return polynomial.range;
}

}  // namespace

Interval Dim::range() const {
  if (!known_) return {};
  return polynomial_ ? shifted(range_of(*polynomial_), offset_) : Interval{offset_, offset_};
}

}  // namespace onnxslim
