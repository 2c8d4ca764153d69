// Learning facts, and rewriting dims by them.
#include <algorithm>
#include <tuple>

#include "lib/dim/dim_table.h"
#include "lib/dim/factor.h"
#include "lib/dim/interval.h"

namespace onnxslim {
namespace {

bool depends_on_data(const Atom& atom) { return atom.kind == AtomKind::UnknownDim || atom.kind == AtomKind::Element; }

// An equation is best used to explain away the atom that says the least.
int vagueness(const Atom& atom) {
  if (atom.kind == AtomKind::Element) return 4;
  if (atom.kind == AtomKind::UnknownDim) return 3;
  if (atom.kind == AtomKind::FloorDiv) return 0;
  return atom.is_symbol() ? 1 : 2;
}

// Divides an expression that equals zero by every factor that cannot be zero.
Dim without_nonzero_factors(Dim zero) {
  Term factor = common_factor({zero});
  std::erase_if(factor.atoms, [](const Atom* atom) { return !provably_positive(atom->dim()); });
  return exact_div(zero, to_dim(factor));
}

}  // namespace

// An empty scope changes nothing, and the main graph's is always in force, so neither outdates the caches.
DimTable::Scope::Scope(DimTable& table, uint32_t graph_id) : table_(table) {
  table_.open_scopes_.push_back(&table_.facts_[graph_id]);
  table_.note_scope_change();
}

DimTable::Scope::~Scope() {
  table_.note_scope_change();
  table_.open_scopes_.pop_back();
}

void DimTable::note_scope_change() {
  const Facts* facts = open_scopes_.back();
  if (facts != open_scopes_.front() && !(facts->replacements.empty() && facts->bounds.empty())) ++epoch_;
}

void DimTable::note_new_fact() {
  ++facts_learnt_;
  ++epoch_;
}

void DimTable::forget_facts(uint32_t graph_id) {
  facts_[graph_id] = {};
  ++epoch_;
}

const Dim* DimTable::replacement(const Atom& atom) const {
  for (const Facts* facts : open_scopes_) {
    if (const auto found = facts->replacements.find(&atom); found != facts->replacements.end()) return &found->second;
  }
  return nullptr;
}

Interval DimTable::stated_bounds(const Polynomial& polynomial) const {
  Interval bounds;
  for (const Facts* facts : open_scopes_) {
    const auto found = facts->bounds.find(&polynomial);
    if (found != facts->bounds.end()) bounds = intersection(bounds, found->second);
  }
  return bounds;
}

Dim DimTable::resolve_atom(const Atom& atom) {
  if (const Dim* value = replacement(atom)) return resolve(*value);
  if (atom.is_symbol()) return atom.dim();
  std::vector<Dim> operands = atom.operands;
  for (Dim& operand : operands) operand = resolve(operand);
  return resolve(apply(atom.kind, operands));
}

Dim DimTable::resolve(Dim dim) {
  if (!dim.is_symbolic()) return dim;
  const Polynomial& polynomial = *dim.polynomial();
  if (polynomial.resolved_epoch != epoch_) {
    // Standing for itself meanwhile ends the recursion where facts lead back to it.
    polynomial.resolved = Dim(&polynomial, 0);
    polynomial.resolved_epoch = epoch_;
    const Atom* alone = as_atom(polynomial.resolved);
    const Dim result = alone ? resolve_atom(*alone)
                             : map_atoms(polynomial.resolved, [&](const Atom& atom) { return resolve(atom.dim()); });
    const Interval range = intersection(result.range(), polynomial.resolved.range());
    if (result.known()) polynomial.resolved = range.low == range.high ? Dim(range.low) : result;
  }
  const Dim resolved = polynomial.resolved + dim.offset();
  return resolved.known() ? resolved : dim;
}

bool DimTable::assume_equal(Dim a, Dim b) {
  Dim zero = resolve(a) - resolve(b);
  if (!zero.is_symbolic()) return !zero.known() || zero == 0;
  if (provably_different(zero, 0)) return false;
  zero = without_nonzero_factors(zero);
  return (zero.is_symbolic() && replace_one_atom(zero)) || assume_within(zero, {0, 0});
}

bool DimTable::replace_one_atom(Dim zero) {
  const Atom* best = nullptr;
  Dim best_value;
  std::tuple<int, bool, uint32_t> best_score;
  for (const Term& term : zero.polynomial()->terms) {
    if (term.atoms.size() != 1 || (term.coefficient != 1 && term.coefficient != -1)) continue;
    const Atom* atom = term.atoms.front();
    const Dim value = atom->dim() - (zero * term.coefficient);
    if (!value.known() || replacement(*atom)) continue;
    if (any_atom(value, [&](const Atom& other) { return &other == atom; })) continue;
    if (!any_atom(atom->dim(), depends_on_data) && any_atom(value, depends_on_data)) continue;
    // Of `total = past + new`, it is `total` that goes.
    const std::tuple score(vagueness(*atom), provably_nonnegative(value), atom->id);
    if (best == nullptr || score > best_score) std::tie(best, best_value, best_score) = std::tuple(atom, value, score);
  }
  if (best == nullptr) return false;
  const Interval range = best->dim().range();
  narrow_operands(best->dim(), best_value.range());
  open_scopes_.back()->replacements[best] = best_value;
  note_new_fact();
  assume_within(best_value, range);
  return true;
}

bool DimTable::assume_within(Dim dim, Interval bounds) {
  dim = resolve(dim);
  if (!dim.known() || dim.offset() == Interval::kMin) return true;
  const Interval narrowed = intersection(dim.range(), bounds);
  if (narrowed.low > narrowed.high) return false;
  if (narrowed == dim.range()) return true;

  const auto [scale, part] = primitive_part(*dim.polynomial());
  const Interval of_part = unscaled(shifted(narrowed, -dim.offset()), scale);
  if (of_part.low > of_part.high) return false;
  if (intersection(Dim(part, 0).range(), of_part) == Dim(part, 0).range()) return true;
  open_scopes_.back()->bounds[part] = of_part;
  note_new_fact();
  narrow_operands({part, 0}, of_part);
  return true;
}

void DimTable::narrow_operands(Dim dim, Interval bounds) {
  const Atom* atom = as_atom(dim);
  if (atom == nullptr) {
    if (bounds.low < 1) return;
    for (const Atom* factor : common_factor({dim}).atoms) {
      if (provably_nonnegative(factor->dim())) assume_within(factor->dim(), {.low = 1});
    }
    return;
  }
  if (atom->kind == AtomKind::FloorDiv && atom->operands[1].is_constant()) {
    const int64_t divisor = atom->operands[1].offset();
    assume_within(atom->operands[0], scaled(bounds, divisor) + Interval{0, divisor - 1});
  }
  for (const Dim operand : atom->operands) {
    if (atom->kind == AtomKind::Min) assume_within(operand, {.low = bounds.low});
    if (atom->kind == AtomKind::Max) assume_within(operand, {.high = bounds.high});
    if (atom->kind == AtomKind::Broadcast && bounds.low >= 1) assume_within(operand, {1, bounds.high});
  }
}

}  // namespace onnxslim
