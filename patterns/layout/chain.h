#pragma once

#include <optional>
#include <vector>

#include "lib/ops/reordering.h"
#include "patterns/pattern.h"

// Chains of Transposes and views, and the cheapest way to spell one.
namespace onnxslim {

/// The Transpose or view that makes `value`, if the shapes on both its sides are known.
Node* layout_maker(const Value* value);

/// The same, if it is a view.
const Node* view_maker(const Value& value);

/// Whether a patch for `graph` may replace the node.
bool is_free(const Node& node, const Graph* graph);
/// Whether the reader is such a view of the value, to a known shape.
bool is_free_view(const Use& use, const Graph* graph);

/// Every layout operator at a region's rim searches it anew, so its size must not grow with the graph's.
inline constexpr size_t kMaxRegion = 400;

/// An operand that is smaller than the result and has many readers, such as a mask or a table of positions. A region
/// does not grow through it, as that would tie all layers together.
bool is_broadcast_operand(const Node& node, const Value& operand);

/// A region's nodes, each after those that it reads, directly or through one layout operator.
std::vector<const Node*> in_running_order(const std::vector<const Node*>& region);

/// In the graph's order, so that a search does not depend on the history of edits.
std::vector<Use> sorted_uses(const Value& value);

struct Transposed {
  Value* x = nullptr;
  Ints perm;
};
/// What `value` is a Transpose of.
std::optional<Transposed> as_transposed(const Value* value);

/// Transposes and views, each reading the one before.
using Chain = std::vector<const Node*>;

inline constexpr size_t kMaxChain = 8;

/// The longest that ends in `value`, and in which nothing else reads a value before it. It may be empty.
Chain chain_before(const Value* value);
/// The same from `value` on.
Chain chain_after(const Value* value);

std::optional<Reordering> reordering_of(const Chain& chain);

/// At most a view, a Transpose and a view.
struct Spelling {
  Shape before;  // What the Transpose reads.
  Ints perm;     // Empty if there is none.
  int64_t nodes = 0;
};

/// Where a view has no constant parameters it can take the target of a Reshape among `lenders`. Spellings of more
/// than `most_nodes` need not be looked for.
std::optional<Spelling> cheapest_spelling(const Reordering& reordering, const Shape& source, const Shape& result,
                                          const Chain& lenders, int opset, int64_t most_nodes = 3);
Value* add_spelling(Patch& patch, Value* x, const Spelling& spelling, const Shape& result, const Chain& lenders);

/// `x` under another shape, by constant parameters or a lender's target. Null if there is no way.
Value* add_view_of(Patch& patch, Value* x, const Shape& shape, const Chain& lenders);

/// Replaces the result of the chain by its cheapest spelling.
Verdict respell(const Chain& chain, Patch& patch);

}  // namespace onnxslim
