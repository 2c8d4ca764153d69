#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "lib/dim/expression.h"

namespace onnxslim {

/// What is known to hold whenever one graph runs without failing.
struct Facts {
  std::unordered_map<const Atom*, Dim> replacements;
  std::unordered_map<const Polynomial*, Interval> bounds;
};

/// Interns the expressions of one model, and holds the facts about them, scope by scope.
class DimTable {
 public:
  DimTable() : open_scopes_{&facts_[0]} {}
  DimTable(const DimTable&) = delete;
  DimTable& operator=(const DimTable&) = delete;

  /// The symbol for place `index` of `owner` (a value's id). Asking again gives the same one.
  Dim symbol(AtomKind kind, uint32_t owner, int index, const std::string& name = {}, bool name_is_hint = false);
  /// A compound atom as it stands; the functions in dim.h simplify first.
  Dim compound(AtomKind kind, std::vector<Dim> operands);
  /// `terms` are sorted, merged and nonzero.
  Dim polynomial(std::vector<Term> terms, int64_t offset);
  using Arithmetic = Dim (*)(Dim, Dim);
  /// `compute(a, b)`, which must not depend on facts. Every layer of a model asks for the same few results.
  Dim remembered(Arithmetic compute, Dim a, Dim b);
  uint32_t atom_count() const { return static_cast<uint32_t>(atoms_.size()); }

  /// Puts the facts of one graph in force, on top of those of the graphs around it. The main graph's always are.
  class Scope {
   public:
    Scope(DimTable& table, uint32_t graph_id);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    DimTable& table_;
  };

  /// Each records a fact in the innermost scope, and returns false if it cannot hold.
  bool assume_equal(Dim a, Dim b);
  bool assume_within(Dim dim, Interval bounds);
  void forget_facts(uint32_t graph_id);
  /// Grows with every new fact.
  uint64_t facts_learnt() const { return facts_learnt_; }

  /// The canonical form of `dim` under the facts in force.
  Dim resolve(Dim dim);
  Interval stated_bounds(const Polynomial& polynomial) const;
  /// Changes whenever the facts in force do.
  uint64_t epoch() const { return epoch_; }

 private:
  struct Memo {
    Arithmetic compute = nullptr;
    Dim a;
    Dim b;
    Dim result;
  };

  Atom& add_atom(AtomKind kind);
  const Dim* replacement(const Atom& atom) const;
  Dim resolve_atom(const Atom& atom);
  bool replace_one_atom(Dim zero);
  void narrow_operands(Dim dim, Interval bounds);
  void note_new_fact();
  void note_scope_change();

  std::deque<Atom> atoms_;
  std::deque<Polynomial> polynomials_;
  std::unordered_map<uint64_t, const Atom*> symbols_;
  std::unordered_multimap<size_t, const Atom*> compounds_;
  std::unordered_multimap<size_t, const Polynomial*> interned_;
  std::unordered_map<uint32_t, Facts> facts_;
  std::vector<Facts*> open_scopes_;
  std::vector<Memo> memos_;  // A new result takes the place of an old one with its hash.
  uint64_t epoch_ = 1;
  uint64_t facts_learnt_ = 0;
};

}  // namespace onnxslim
