// The functions of dims that are not polynomials. Each simplifies as far as it can before it makes an atom.
#include <algorithm>

#include "lib/dim/dim_table.h"
#include "lib/dim/factor.h"

namespace onnxslim {
namespace {

Dim make_atom(AtomKind kind, std::vector<Dim> operands) {
  const auto symbolic = std::ranges::find_if(operands, &Dim::is_symbolic);
  if (symbolic == operands.end() || !std::ranges::all_of(operands, &Dim::known)) return {};
  return symbolic->polynomial()->table->compound(kind, std::move(operands));
}

int64_t floor_quotient(int64_t a, int64_t positive) { return (a / positive) - (a % positive < 0 ? 1 : 0); }

// floor((floor(x / a) + k) / b) is floor((x + a * k) / (a * b)), so strided layers stay one division deep.
std::optional<Dim> merge_nested_division(Dim numerator, int64_t divisor) {
  for (const Term& term : numerator.polynomial()->terms) {
    const Atom* inner = as_atom(to_dim(term));
    if (!inner || inner->kind != AtomKind::FloorDiv || !inner->operands[1].is_constant()) continue;
    const Dim inner_divisor = inner->operands[1];
    return floor_div(inner->operands[0] + (inner_divisor * (numerator - inner->dim())), inner_divisor * divisor);
  }
  return std::nullopt;
}

// Canonical form: whole multiples move out, so every coefficient left in the numerator is in [0, divisor).
Dim floor_div_by_number(Dim a, int64_t divisor) {
  Dim whole = floor_quotient(a.offset(), divisor);
  if (a.is_constant()) return whole;
  for (const Term& term : a.polynomial()->terms) {
    whole = whole + to_dim({.coefficient = floor_quotient(term.coefficient, divisor), .atoms = term.atoms});
  }
  const Dim rest = a - (whole * divisor);
  if (!rest.is_symbolic()) return rest.known() ? whole : Dim();

  const int64_t shared = common_factor({rest - rest.offset(), divisor}).coefficient;
  if (shared > 1) {
    return whole + floor_div(exact_div(rest - rest.offset(), shared) + (rest.offset() / shared), divisor / shared);
  }
  const Interval range = rest.range();
  const bool bounded = range.low != Interval::kMin && range.high != Interval::kMax;
  if (bounded && floor_quotient(range.low, divisor) == floor_quotient(range.high, divisor)) {
    return whole + floor_quotient(range.low, divisor);
  }
  if (const std::optional<Dim> merged = merge_nested_division(rest, divisor)) return whole + *merged;
  return whole + make_atom(AtomKind::FloorDiv, {rest, divisor});
}

// The first operand's constant moves out, so that min(a + 1, b + 1) and min(a, b) + 1 are one expression.
Dim make_extreme(AtomKind kind, Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  if (written_before(b, a)) std::swap(a, b);
  return make_atom(kind, {a - a.offset(), b - a.offset()}) + a.offset();
}

void add_broadcast_operands(Dim dim, std::vector<Dim>& operands) {
  const Atom* atom = as_atom(dim);
  if (atom && atom->kind == AtomKind::Broadcast) {
    operands.append_range(atom->operands);
  } else {
    operands.push_back(dim);
  }
}

// Whether broadcasting `other` against `size` can only give `size`.
bool absorbs(Dim size, Dim other) {
  return other == 1 || provably_different(size, 1) || (provably_positive(other) && provably_le(other, size));
}

}  // namespace

Dim floor_div(Dim a, Dim b) {
  if (!a.known() || !b.known() || b == 0) return {};
  if (b.is_constant()) return b.offset() > 0 ? floor_div_by_number(a, b.offset()) : floor_div(-a, -b);
  if (const Dim quotient = exact_div(a, b); quotient.known()) return quotient;
  if (const Dim shared = to_dim(common_factor({a, b})); shared != 1) {
    return floor_div(exact_div(a, shared), exact_div(b, shared));
  }
  if (provably_nonnegative(a) && provably_lt(a, b)) return 0;
  return make_atom(AtomKind::FloorDiv, {a, b});
}

Dim ceil_div(Dim a, Dim b) { return provably_nonnegative(b) ? floor_div(a + b - 1, b) : -floor_div(-a, b); }

Dim trunc_div(Dim a, Dim b) {
  if (const Dim quotient = exact_div(a, b); quotient.known()) return quotient;
  if (provably_nonnegative(b)) return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
  return provably_nonnegative(-b) ? -trunc_div(a, -b) : Dim();
}

Dim floor_mod(Dim a, Dim b) { return a - (b * floor_div(a, b)); }

Dim min(Dim a, Dim b) {
  if (provably_le(a, b)) return a;
  return provably_le(b, a) ? b : make_extreme(AtomKind::Min, a, b);
}

Dim max(Dim a, Dim b) {
  if (provably_le(a, b)) return b;
  return provably_le(b, a) ? a : make_extreme(AtomKind::Max, a, b);
}

Dim broadcast(Dim a, Dim b) {
  if (a == b) return a;
  if (b.is_constant()) std::swap(a, b);  // Where either would do, the number is the better answer.
  if (a == 1) return b;
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  if (!a.known() || !b.known()) return {};
  std::vector<Dim> operands;
  add_broadcast_operands(a, operands);
  add_broadcast_operands(b, operands);
  std::ranges::sort(operands, written_before);
  operands.erase(std::ranges::unique(operands).begin(), operands.end());
  return make_atom(AtomKind::Broadcast, std::move(operands));
}

Dim nonzero_or(Dim size, Dim fallback) {
  if (size == 0) return fallback;
  const bool vanish_together = exact_div(fallback, size).known();
  return provably_positive(size) || vanish_together ? size : make_atom(AtomKind::NonzeroOr, {size, fallback});
}

Dim either(Dim a, Dim b) {
  return a == b || (a - b).range() == Interval{0, 0} ? a : make_atom(AtomKind::Either, {a, b});
}

bool provably_le(Dim a, Dim b) {
  if (!a.known() || !b.known()) return false;
  if (a.polynomial() == b.polynomial()) return a.offset() <= b.offset();
  if (a.is_constant()) return a.offset() <= b.range().low;
  if (b.is_constant()) return a.range().high <= b.offset();
  return (b - a).range().low >= 0;
}

bool provably_lt(Dim a, Dim b) { return provably_le(a + 1, b); }
bool provably_different(Dim a, Dim b) { return provably_lt(a, b) || provably_lt(b, a); }

}  // namespace onnxslim
