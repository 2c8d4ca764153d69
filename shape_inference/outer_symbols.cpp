#include "shape_inference/outer_symbols.h"

#include "lib/dim/dim_table.h"
#include "lib/ir/graph.h"
#include "shape_inference/type_algebra.h"

namespace onnxslim {

OuterSymbols::OuterSymbols(DimTable& table, const Node& node) {
  std::vector<Value*> visible = captured_values(node);
  visible.append_range(node.inputs());
  const auto note = [&](Dim dim) {
    any_atom(table.resolve(dim), [&](const Atom& atom) {
      symbols_.insert(&atom);
      return false;
    });
    return dim;
  };
  for (const Value* value : visible) {
    if (value && !value->constant) map_dims(value->type, note);
  }
}

Type OuterSymbols::seen_from_outside(const Type& type) const {
  const auto is_inner = [&](const Atom& atom) {
    return atom.is_symbol() && atom.kind != AtomKind::InputDim && !symbols_.contains(&atom);
  };
  return map_dims(type, [&](Dim dim) { return any_atom(dim, is_inner) ? Dim() : dim; });
}

}  // namespace onnxslim
