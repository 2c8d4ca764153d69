// Ring arithmetic on dims.
#include <algorithm>
#include <numeric>

#include "lib/dim/dim_table.h"
#include "lib/dim/factor.h"

namespace onnxslim {
namespace {

constexpr size_t kMaxDegree = 6;

DimTable* table_of(Dim a, Dim b) { return (a.is_symbolic() ? a : b).polynomial()->table; }

// With the constant as a last term without atoms.
std::vector<Term> terms_of(Dim dim) {
  std::vector<Term> terms = dim.is_symbolic() ? dim.polynomial()->terms : std::vector<Term>();
  if (dim.offset() != 0) terms.push_back({.coefficient = dim.offset()});
  return terms;
}

// Graded lexicographic order, which multiplication preserves, so long division works.
bool leads(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, {}, &Atom::id, &Atom::id);
}

Dim sum_of(DimTable& table, std::vector<Term> terms) {
  std::ranges::sort(terms, leads);
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (merged.empty() || merged.back().atoms != term.atoms) {
      merged.push_back(std::move(term));
    } else if (__builtin_add_overflow(merged.back().coefficient, term.coefficient, &merged.back().coefficient)) {
      return {};
    }
  }
  int64_t offset = 0;
  if (!merged.empty() && merged.back().atoms.empty()) {
    offset = merged.back().coefficient;
    merged.pop_back();
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  return table.polynomial(std::move(merged), offset);
}

std::optional<Term> divide(const Term& a, const Term& b) {
  if (a.coefficient == Interval::kMin || a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(a.atoms, b.atoms, {}, &Atom::id, &Atom::id)) return std::nullopt;
  Term quotient{.coefficient = a.coefficient / b.coefficient};
  std::ranges::set_difference(a.atoms, b.atoms, std::back_inserter(quotient.atoms), {}, &Atom::id, &Atom::id);
  return quotient;
}

Dim add_terms(Dim a, Dim b) {
  std::vector<Term> terms = terms_of(a);
  terms.append_range(terms_of(b));
  return sum_of(*table_of(a, b), std::move(terms));
}

Dim multiply_terms(Dim a, Dim b) {
  std::vector<Term> terms;
  const std::vector<Term> right_terms = terms_of(b);
  for (const Term& left : terms_of(a)) {
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back();
      std::ranges::merge(left.atoms, right.atoms, std::back_inserter(term.atoms), {}, &Atom::id, &Atom::id);
      if (term.atoms.size() > kMaxDegree) return {};
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
    }
  }
  return sum_of(*table_of(a, b), std::move(terms));
}

Dim divide_terms(Dim a, Dim b) {
  const Term divisor = terms_of(b).front();
  Dim quotient = 0;
  while (a.known() && a != 0) {
    const std::optional<Term> step = divide(terms_of(a).front(), divisor);
    if (!step) return {};
    quotient = quotient + to_dim(*step);
    a = a - (to_dim(*step) * b);
  }
  return a.known() ? quotient : Dim();
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  int64_t offset = 0;
  if (!a.known() || !b.known() || __builtin_add_overflow(a.offset(), b.offset(), &offset)) return {};
  if (!a.is_symbolic() || !b.is_symbolic()) return {a.is_symbolic() ? a.polynomial() : b.polynomial(), offset};
  return table_of(a, b)->remembered(add_terms, a, b);
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  if (a.polynomial() != b.polynomial()) return a + -b;
  int64_t difference = 0;
  return __builtin_sub_overflow(a.offset(), b.offset(), &difference) ? Dim() : Dim(difference);
}

Dim operator*(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() && b.is_constant()) {
    int64_t result = 0;
    return __builtin_mul_overflow(a.offset(), b.offset(), &result) ? Dim() : Dim(result);
  }
  return table_of(a, b)->remembered(multiply_terms, a, b);
}

Dim product(std::span<const Dim> dims) {
  Dim numbers = 1;  // Multiplied apart, so that fewer polynomials are made on the way.
  Dim symbols = 1;
  for (const Dim dim : dims) {
    Dim& part = dim.is_constant() ? numbers : symbols;
    part = part * dim;
  }
  return numbers == 0 ? numbers : numbers * symbols;
}

Dim exact_div(Dim a, Dim b) {
  if (!a.known() || !b.known() || b == 0) return {};
  if (b == 1) return a;
  if (a == b) return 1;
  if (a.is_symbolic() || b.is_symbolic()) return table_of(a, b)->remembered(divide_terms, a, b);
  if (b == -1) return -a;
  return a.offset() % b.offset() == 0 ? a.offset() / b.offset() : Dim();
}

Dim to_dim(const Term& term) {
  if (term.atoms.empty() || term.coefficient == 0) return term.coefficient;
  return term.atoms.front()->alone->table->polynomial({term}, 0);
}

Term common_factor(std::initializer_list<Dim> dims) {
  std::optional<Term> factor;
  for (const Dim dim : dims) {
    for (const Term& term : terms_of(dim)) {
      if (term.coefficient == Interval::kMin) return {.coefficient = 1};
      Term shared{.coefficient = std::gcd(factor ? factor->coefficient : 0, term.coefficient)};
      std::ranges::set_intersection(factor ? factor->atoms : term.atoms, term.atoms, std::back_inserter(shared.atoms),
                                    {}, &Atom::id, &Atom::id);
      factor = std::move(shared);
    }
  }
  return factor.value_or(Term{.coefficient = 1});
}

Primitive primitive_part(const Polynomial& polynomial) {
  int64_t scale = 0;
  for (const Term& term : polynomial.terms) {
    scale = term.coefficient == Interval::kMin ? 1 : std::gcd(scale, term.coefficient);
  }
  if (polynomial.terms.front().coefficient < 0) scale = -scale;
  const Dim part = exact_div({&polynomial, 0}, scale);
  return part.known() ? Primitive{.scale = scale, .part = part.polynomial()}
                      : Primitive{.scale = 1, .part = &polynomial};
}

bool written_before(Dim a, Dim b) {
  if (a.polynomial() == b.polynomial()) return a.offset() < b.offset();
  if (!a.is_symbolic() || !b.is_symbolic()) return a.is_symbolic();
  return std::ranges::lexicographical_compare(
      a.polynomial()->terms, b.polynomial()->terms, [](const Term& left, const Term& right) {
        return left.atoms == right.atoms ? left.coefficient < right.coefficient : leads(left, right);
      });
}

}  // namespace onnxslim
