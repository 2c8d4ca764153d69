#include <fmt/format.h>

#include "lib/dim/expression.h"

namespace onnxslim {
namespace {

std::string joined(std::span<const Dim> dims) {
  std::string text;
  for (const Dim dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return text;
}

std::string grouped(Dim dim) {
  const Atom* atom = as_atom(dim);
  return dim.is_constant() || (atom && atom->is_symbol()) ? to_string(dim) : "(" + to_string(dim) + ")";
}

std::string spell(const Atom& atom) {
  switch (atom.kind) {
    case AtomKind::FloorDiv:
      return fmt::format("floor({}/{})", grouped(atom.operands[0]), grouped(atom.operands[1]));
    case AtomKind::Min:
      return fmt::format("min({})", joined(atom.operands));
    case AtomKind::Max:
      return fmt::format("max({})", joined(atom.operands));
    case AtomKind::Broadcast:
      return fmt::format("broadcast({})", joined(atom.operands));
    case AtomKind::NonzeroOr:
      return fmt::format("nonzero_or({})", joined(atom.operands));
    case AtomKind::Either:
      return fmt::format("either({})", joined(atom.operands));
    default:
      return atom.name.empty() ? fmt::format("?{}", atom.id) : atom.name;
  }
}

void append_term(std::string& text, const Term& term) {
  const bool negative = term.coefficient < 0;
  if (text.empty()) {
    text = negative ? "-" : "";
  } else {
    text += negative ? " - " : " + ";
  }
  std::string factors = std::to_string(term.coefficient).substr(negative ? 1 : 0);
  if (factors == "1" && !term.atoms.empty()) factors.clear();
  for (const Atom* atom : term.atoms) factors += (factors.empty() ? "" : "*") + spell(*atom);
  text += factors;
}

}  // namespace

std::string to_string(Dim dim) {
  if (!dim.known()) return "?";
  std::string text;
  if (dim.is_symbolic()) {
    for (const Term& term : dim.polynomial()->terms) append_term(text, term);
  }
  if (text.empty() || dim.offset() != 0) append_term(text, {.coefficient = dim.offset()});
  return text;
}

std::string to_string(std::span<const Dim> dims) { return "[" + joined(dims) + "]"; }

}  // namespace onnxslim
