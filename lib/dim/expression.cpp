#include "lib/dim/expression.h"

#include <algorithm>
#include <numeric>

namespace onnxslim {

size_t DimHash::operator()(Dim dim) const {
  return std::hash<const Polynomial*>()(dim.polynomial()) ^ (static_cast<size_t>(dim.offset()) * 0x9E3779B97F4A7C15U);
}

size_t DimHash::operator()(std::span<const Dim> dims) const {
  size_t hash = dims.size();
  for (const Dim dim : dims) hash = (hash * 1000003) + (*this)(dim);
  return hash;
}

std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> numbers(dims.size());
  std::ranges::transform(dims, numbers.begin(), &Dim::offset);
  return numbers;
}

Shape to_shape(std::span<const int64_t> numbers) { return {numbers.begin(), numbers.end()}; }

const Atom* as_atom(Dim dim) {
  if (!dim.is_symbolic() || dim.offset() != 0) return nullptr;
  const Atom* first = dim.polynomial()->terms.front().atoms.front();
  return first->alone == dim.polynomial() ? first : nullptr;
}

bool any_atom(Dim dim, const std::function<bool(const Atom&)>& test) {
  if (!dim.is_symbolic()) return false;
  const auto in_operand = [&](Dim operand) { return any_atom(operand, test); };
  for (const Term& term : dim.polynomial()->terms) {
    for (const Atom* atom : term.atoms) {
      if (test(*atom) || std::ranges::any_of(atom->operands, in_operand)) return true;
    }
  }
  return false;
}

Dim map_atoms(Dim dim, const std::function<Dim(const Atom&)>& value_of) {
  if (!dim.is_symbolic()) return dim;
  Dim sum = dim.offset();
  for (const Term& term : dim.polynomial()->terms) {
    Dim value = 1;
    for (const Atom* atom : term.atoms) value = value * value_of(*atom);
    sum = sum + (value * term.coefficient);
  }
  return sum;
}

Dim map_symbols(Dim dim, const std::function<Dim(const Atom&)>& value_of) {
  return map_atoms(dim, [&](const Atom& atom) {
    if (atom.is_symbol()) return value_of(atom);
    std::vector<Dim> operands = atom.operands;
    for (Dim& operand : operands) operand = map_symbols(operand, value_of);
    return apply(atom.kind, operands);
  });
}

Dim apply(AtomKind kind, const std::vector<Dim>& operands) {
  switch (kind) {
    case AtomKind::FloorDiv:
      return floor_div(operands[0], operands[1]);
    case AtomKind::Min:
      return min(operands[0], operands[1]);
    case AtomKind::Max:
      return max(operands[0], operands[1]);
    case AtomKind::Broadcast:
      return std::accumulate(operands.begin(), operands.end(), Dim(1), broadcast);
    case AtomKind::NonzeroOr:
      return nonzero_or(operands[0], operands[1]);
    case AtomKind::Either:
      return either(operands[0], operands[1]);
    default:
      return {};
  }
}

}  // namespace onnxslim
