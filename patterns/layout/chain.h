#pragma once

#include <optional>
#include <vector>

#include "lib/ops/reordering.h"
#include "patterns/pattern.h"

// Chains of Transposes and views, and the cheapest way to spell one.
namespace onnxslim {

inline bool is_view(const Node& node) { return info_of(node.op).kind == OpKind::View; }

/// The Transpose or view that makes `value`, if the shapes on both its sides are known.
Node* layout_maker(const Value* value);

struct Transposed {
  Value* x = nullptr;
  Ints perm;
};
/// What `value` is a Transpose of.
std::optional<Transposed> as_transposed(const Value* value);

/// Transposes and views, each reading the one before.
using Chain = std::vector<const Node*>;

std::optional<Reordering> reordering_of(const Chain& chain);

/// At most a view, a Transpose and a view.
struct Spelling {
  Shape before;  // What the Transpose reads.
  Ints perm;     // Empty if there is none.
  int64_t nodes = 0;
};

/// Where a view has no constant parameters it can take the target of a Reshape among `lenders`.
std::optional<Spelling> cheapest_spelling(const Reordering& reordering, const Shape& source, const Shape& result,
                                          const Chain& lenders, int opset);
Value* add_spelling(Patch& patch, Value* x, const Spelling& spelling, const Shape& result, const Chain& lenders);

/// Replaces the result of the chain by its cheapest spelling.
Verdict respell(const Chain& chain, Patch& patch);

}  // namespace onnxslim
