#include "shape_inference/context.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/dim/dim_table.h"
#include "lib/ops/parameters.h"
#include "shape_inference/engine.h"

namespace onnxslim {
namespace {

std::vector<const Atom*> atoms_in(Dim a, Dim b, bool (*wanted)(const Atom&)) {
  std::vector<const Atom*> found;
  const auto collect = [&](const Atom& atom) {
    if (wanted(atom) && !std::ranges::contains(found, &atom)) found.push_back(&atom);
    return false;
  };
  any_atom(a, collect);
  any_atom(b, collect);
  return found;
}

// A size that has been broadcast already stands for each of the sizes that went into it.
std::vector<Dim> broadcast_sources(Dim dim) {
  const Atom* atom = as_atom(dim);
  return atom && atom->kind == AtomKind::Broadcast ? atom->operands : std::vector{dim};
}

bool cannot_broadcast(Dim a, Dim b) {
  return provably_different(a, b) && provably_different(a, 1) && provably_different(b, 1);
}

// min(size, limit) broadcasts against size only up to a limit of 2 or more: a table of positions, cut to length.
bool is_cut_to(Dim cut, Dim size) {
  const Atom* atom = as_atom(cut - size.offset());
  return atom && atom->kind == AtomKind::Min && atom->operands[0] + size.offset() == size &&
         provably_le(2, atom->operands[1] + size.offset());
}

}  // namespace

Context::Context(Model& model, Node& inferred, Inference* inference)
    : node(inferred), model_(model), inference_(inference) {}

const Type& Context::input(size_t index) const {
  static const Type kAbsent;
  return has_input(index) ? node.input(index)->type : kAbsent;
}

const Shape* Context::shape(size_t index) const { return has_input(index) ? node.input(index)->shape() : nullptr; }
int64_t Context::rank(size_t index) const { return has_input(index) ? node.input(index)->rank() : -1; }

Dim Context::dim(size_t index, int64_t axis) const {
  return shape(index) ? (*shape(index))[this->axis(axis, rank(index))] : Dim();
}

Dim Context::scalar(size_t index) const {
  const Type& type = input(index);
  if (type.contents) return type.contents->size() == 1 ? exact_div(type.contents->front(), type.denominator) : Dim();
  const auto list = dims_in(node.input(index));
  return list && list->size() == 1 ? list->front() : Dim();
}

Type& Context::output(size_t index) { return node.output(index) ? node.output(index)->type : absent_output_; }

void Context::set(size_t index, DType dtype, std::optional<Shape> shape) {
  output(index) = Type::tensor(dtype, std::move(shape));
}

void Context::set_like(size_t index, size_t input_index) { set(index, dtype(input_index), input(input_index).shape); }

void Context::link_dim_names(Dim a, Dim b, bool as_factor) {
  if (inference_ == nullptr || !a.is_symbolic() || !b.is_symbolic() || a == b) return;
  if (as_factor && exact_div(a, b).known()) return;
  const std::vector<const Atom*> named = atoms_in(a, b, [](const Atom& atom) { return atom.name_is_hint; });
  // With three dims of one name there is no telling which of them are meant to pair up.
  const auto first_of_pair = [&](const Atom& atom) {
    const bool is_paired = atom.name_is_hint && std::ranges::count(named, atom.name, &Atom::name) == 2;
    return is_paired ? (*std::ranges::find(named, atom.name, &Atom::name))->dim() : atom.dim();
  };
  if (std::ranges::all_of(named, [&](const Atom* atom) { return first_of_pair(*atom) == atom->dim(); })) return;
  const Dim renamed_a = map_symbols(a, first_of_pair);
  const Dim renamed_b = map_symbols(b, first_of_pair);
  if (as_factor ? !exact_div(renamed_a, renamed_b).known() : renamed_a != renamed_b) return;
  // Dims that cancel, as in a + c against b + c, are not matched against each other.
  const Dim matched = as_factor ? floor_div(a, b) : a - b;
  for (const Atom* atom : named) {
    const Dim partner = first_of_pair(*atom);
    const auto is_matched = [&](const Atom& other) { return &other == atom || other.dim() == partner; };
    if (any_atom(matched, is_matched)) model_.dims().assume_equal(atom->dim(), partner);
  }
}

// A computed Reshape entry of 0 copies another dim. Where that cannot fit what follows, the entry is never 0.
void Context::rule_out_zero(Dim a, Dim b, bool may_broadcast) {
  for (const Atom* choice : atoms_in(a, b, [](const Atom& atom) { return atom.kind == AtomKind::NonzeroOr; })) {
    for (const Atom* symbol : atoms_in(choice->operands[0], 0, [](const Atom& atom) { return atom.is_symbol(); })) {
      const auto zeroed = [&](Dim dim) {
        return map_symbols(dim, [&](const Atom& atom) { return &atom == symbol ? Dim(0) : atom.dim(); });
      };
      const bool fails =
          may_broadcast ? cannot_broadcast(zeroed(a), zeroed(b)) : provably_different(zeroed(a), zeroed(b));
      if (fails && provably_nonnegative(symbol->dim())) require_at_least(symbol->dim(), 1);
    }
  }
}

Dim Context::require_equal(Dim a, Dim b) {
  if (a == b || !a.known() || !b.known()) return a.known() ? a : b;
  DimTable& dims = model_.dims();
  link_dim_names(dims.resolve(a), dims.resolve(b));
  if (inference_) rule_out_zero(dims.resolve(a), dims.resolve(b), false);
  if (inference_ ? !dims.assume_equal(a, b) : provably_different(a, b)) {
    contradiction(fmt::format("{} is not {}", to_string(a), to_string(b)));
  }
  return dims.resolve(b.is_constant() ? b : a);
}

void Context::require_at_least(Dim dim, int64_t least) {
  if (provably_le(least, dim)) return;
  if (inference_ ? !model_.dims().assume_within(dim, {.low = least}) : provably_lt(dim, least)) {
    contradiction(fmt::format("a size of {} is less than {}", to_string(dim), least));
  }
}

void Context::require_rank(size_t index, int64_t wanted) const {
  if (shape(index) && rank(index) != wanted) contradiction(fmt::format("input {} must have rank {}", index, wanted));
}

Dim Context::broadcast(Dim a, Dim b) {
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  DimTable& dims = model_.dims();
  for (const Dim left : broadcast_sources(a)) {
    for (const Dim right : broadcast_sources(b)) link_dim_names(dims.resolve(left), dims.resolve(right));
  }
  if (inference_) rule_out_zero(dims.resolve(a), dims.resolve(b), true);
  a = dims.resolve(a);
  b = dims.resolve(b);
  if ((provably_different(a, 1) && provably_different(b, 1)) || is_cut_to(a, b) || is_cut_to(b, a)) {
    return require_equal(a, b);
  }
  if (provably_le(2, a)) require_at_least(b, 1);
  if (provably_le(2, b)) require_at_least(a, 1);
  return dims.resolve(onnxslim::broadcast(a, b));
}

Shape Context::broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    result[result.size() - back] = broadcast(a[a.size() - back], b[b.size() - back]);
  }
  return result;
}

int64_t Context::axis(int64_t written, int64_t in_rank) const {
  const std::optional<int64_t> counted = normalized_axis(written, in_rank);
  if (!counted) contradiction(fmt::format("rank {} has no axis {}", in_rank, written));
  return *counted;
}

void Context::contradiction(const std::string& why) const { throw ContradictionError(why); }

std::vector<Type> Context::infer_subgraph(Graph& subgraph, const std::vector<Type>& inputs) {
  return inference_->infer_graph(subgraph, inputs);
}

void Context::forget_facts(Graph& subgraph) {
  for_each_graph(subgraph, [&](const Graph& graph) { model_.dims().forget_facts(graph.id); });
}

}  // namespace onnxslim
