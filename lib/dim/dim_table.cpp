// Interning.
#include "lib/dim/dim_table.h"

#include <algorithm>

namespace onnxslim {
namespace {

// Past this an expression is unknown, which bounds the work on any one of them.
constexpr int kMaxSize = 160;
constexpr size_t kMemoCount = 509;

int size_of(const Atom& atom) {
  int size = 1;
  for (const Dim operand : atom.operands) size += operand.is_symbolic() ? operand.polynomial()->size : 0;
  return size;
}

}  // namespace

Atom& DimTable::add_atom(AtomKind kind) {
  Atom& atom = atoms_.emplace_back();
  atom.kind = kind;
  atom.id = atom_count() - 1;
  return atom;
}

Dim DimTable::symbol(AtomKind kind, uint32_t owner, int index, const std::string& name, bool name_is_hint) {
  const uint64_t key = (uint64_t{owner} << 32U) | (static_cast<uint64_t>(index) << 4U) | static_cast<uint64_t>(kind);
  const Atom*& slot = symbols_[key];
  if (slot == nullptr) {
    Atom& atom = add_atom(kind);
    atom.name = name;
    atom.name_is_hint = name_is_hint;
    atom.alone = polynomial({{.coefficient = 1, .atoms = {&atom}}}, 0).polynomial();
    slot = &atom;
  }
  return slot->dim();
}

Dim DimTable::compound(AtomKind kind, std::vector<Dim> operands) {
  const size_t hash = DimHash()(operands) + static_cast<size_t>(kind);
  for (auto [entry, end] = compounds_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->kind == kind && entry->second->operands == operands) return entry->second->dim();
  }
  if (size_of({.operands = operands}) > kMaxSize) return {};
  Atom& atom = add_atom(kind);
  atom.operands = std::move(operands);
  atom.alone = polynomial({{.coefficient = 1, .atoms = {&atom}}}, 0).polynomial();
  compounds_.emplace(hash, &atom);
  return atom.dim();
}

Dim DimTable::remembered(Arithmetic compute, Dim a, Dim b) {
  if (memos_.empty()) memos_.resize(kMemoCount);
  const size_t slot = ((DimHash()(a) * 31) + DimHash()(b)) % kMemoCount;
  if (const Memo& memo = memos_[slot]; memo.compute == compute && memo.a == a && memo.b == b) return memo.result;
  memos_[slot] = {.compute = compute, .a = a, .b = b, .result = compute(a, b)};
  return memos_[slot].result;
}

Dim DimTable::polynomial(std::vector<Term> terms, int64_t offset) {
  if (terms.empty()) return offset;
  size_t hash = 0;
  int size = 0;
  for (const Term& term : terms) {
    hash = (hash * 1000003) + static_cast<size_t>(term.coefficient);
    for (const Atom* atom : term.atoms) {
      hash = (hash * 8191) + atom->id;
      size += size_of(*atom);
    }
  }
  if (size > kMaxSize) return {};
  for (auto [entry, end] = interned_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->terms == terms) return {entry->second, offset};
  }
  polynomials_.push_back({.terms = std::move(terms), .table = this, .size = size});
  interned_.emplace(hash, &polynomials_.back());
  return {&polynomials_.back(), offset};
}

}  // namespace onnxslim
