#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lib/dim/dim.h"

// The inside of a Dim, for the few places that take expressions apart.
namespace onnxslim {

class DimTable;

enum class AtomKind : uint8_t {
  InputDim,    // A dynamic dim of a graph input.
  UnknownDim,  // A size that depends on data, or that no rule could express.
  Element,     // An integer in a tensor; it may be negative.
  FloorDiv,
  Min,
  Max,
  Broadcast,
  NonzeroOr,
  Either,
};

/// What polynomials are made of: a symbol, or a function of other dims.
struct Atom {
  AtomKind kind{};
  uint32_t id = 0;  // In order of creation.
  std::vector<Dim> operands;
  std::string name;           // Of a symbol, for people.
  bool name_is_hint = false;  // An input dim that may equal others of its name.
  const Polynomial* alone = nullptr;

  bool is_symbol() const { return operands.empty(); }
  Dim dim() const { return {alone, 0}; }
};

struct Term {
  int64_t coefficient = 0;
  std::vector<const Atom*> atoms;  // Sorted by id, with repeats for powers.
  bool operator==(const Term&) const = default;
};

/// A sum of terms, none of them constant, with the leading term first.
struct Polynomial {
  std::vector<Term> terms;
  DimTable* table = nullptr;
  int size = 0;  // Atoms at every depth.

  // Both depend on the facts in force, and are stamped with the table's epoch.
  mutable Interval range;
  mutable uint64_t range_epoch = 0;
  mutable Dim resolved;
  mutable uint64_t resolved_epoch = 0;
};

/// The atom that `dim` is, with no factor or offset, or null.
const Atom* as_atom(Dim dim);
/// Whether any atom, at any depth, satisfies `test`.
bool any_atom(Dim dim, const std::function<bool(const Atom&)>& test);
/// Recomputes `dim` with `value_of(atom)` in place of each top-level atom.
Dim map_atoms(Dim dim, const std::function<Dim(const Atom&)>& value_of);
/// Recomputes `dim` with `value_of(symbol)` in place of each symbol at any depth. With numbers, this evaluates it.
Dim map_symbols(Dim dim, const std::function<Dim(const Atom&)>& value_of);
/// Applies the function that a compound atom stands for.
Dim apply(AtomKind kind, const std::vector<Dim>& operands);

}  // namespace onnxslim
