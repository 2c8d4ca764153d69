// A tensor taken apart along a short axis, as packed Q, K and V are, with layout operators before and after.
#include <algorithm>

#include "patterns/cleanup/pieces.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

constexpr int64_t kMaxSlices = 8;

struct Branch {
  Value* end = nullptr;  // After the layout operators that follow the slice.
  Chain chain;
  Reordering reordering;
};

struct Unbinding {
  int64_t axis = 0;
  std::vector<Branch> branches;  // One for each index of the axis.
};

std::optional<Unbinding> unbinding_of(const Value& whole) {
  if (!whole.shape() || std::ssize(whole.uses()) > kMaxSlices) return std::nullopt;
  Unbinding found;
  for (const auto& [reader, index] : whole.uses()) {
    if (index != 0 || reader->graph != whole.graph || reader->outputs.empty()) return std::nullopt;
    for (Value* slice : reader->outputs) {
      const std::optional<Piece> piece = slice && slice->shape() ? piece_in(slice) : std::nullopt;
      const int64_t count = piece ? piece->size().constant().value_or(0) : 0;
      if (count < 2 || count > kMaxSlices || piece->count != 1 || !piece->first.is_constant()) return std::nullopt;
      if (found.branches.empty()) found = {.axis = piece->axis, .branches = std::vector<Branch>(count)};
      const int64_t place = piece->first.offset();
      if (piece->axis != found.axis || place < 0 || place >= count || found.branches[place].end) return std::nullopt;
      const Chain chain = chain_after(slice);
      const std::optional<Reordering> reordering = reordering_of(chain);
      if (!reordering) return std::nullopt;
      found.branches[place] = {chain.empty() ? slice : chain.back()->output(), chain, *reordering};
    }
  }
  const bool is_complete = !found.branches.empty() && !std::ranges::contains(found.branches, nullptr, &Branch::end);
  return is_complete ? std::optional(found) : std::nullopt;
}

// All slices laid out like one of them, side by side along one of its axes.
struct Packing {
  int64_t axis = 0;
  Shape shape;
  Spelling spelling;
  std::vector<Spelling> afterwards;
  int64_t nodes = 0;
};

std::optional<Packing> pack(Reordering reordering, const Shape& source, const Unbinding& unbinding, const Branch& model,
                            int64_t axis, int opset) {
  const Shape& piece = *model.end->shape();
  const Dim count = std::ssize(unbinding.branches);
  const Shape around{count, product(std::span(piece).first(axis)), product(std::span(piece).subspan(axis))};
  if (!piece[axis].is_constant() || !reordering.append(model.reordering, count)) return std::nullopt;
  if (!reordering.transpose(around, {1, 0, 2})) return std::nullopt;
  Packing packing{.axis = axis, .shape = piece};
  packing.shape[axis] = piece[axis] * count;
  const auto spelling = cheapest_spelling(reordering, source, packing.shape, {}, opset);
  if (!spelling) return std::nullopt;
  packing.spelling = *spelling;
  packing.nodes = spelling->nodes;
  for (const Branch& branch : unbinding.branches) {
    Reordering rest = model.reordering.inverted();
    if (!rest.append(branch.reordering)) return std::nullopt;
    const auto own = cheapest_spelling(rest, piece, *branch.end->shape(), branch.chain, opset);
    if (!own) return std::nullopt;
    packing.afterwards.push_back(*own);
    packing.nodes += own->nodes;
  }
  return packing;
}

// x[0], x[1], ... = Split(x with that axis merged into another), after what the slices' layout operators have in common
Verdict unbind_as_split(Node& root, Patch& patch) {
  Value* whole = root.op == Op::Split ? root.input(0) : root.output();
  const std::optional<Unbinding> unbinding = unbinding_of(*whole);
  if (!unbinding) return refuse("the tensor is not taken apart into all its slices");
  const Chain before = chain_before(whole);
  const bool is_transposed = std::ranges::contains(before, Op::Transpose, &Node::op);
  if (whole->rank() == 5 && !is_transposed && !patch.options().aggressive) {
    return refuse("later tools look for packed attention heads in this form");
  }
  std::optional<Reordering> reordering = reordering_of(before);
  const std::span<const Dim> dims = *whole->shape();
  const int64_t axis = unbinding->axis;
  if (!reordering ||
      !reordering->transpose({product(dims.first(axis)), dims[axis], product(dims.subspan(axis + 1))}, {1, 0, 2})) {
    return refuse("a Reshape before it cuts across its axes");
  }
  Value* x = before.empty() ? whole : before.front()->input(0);
  std::optional<Packing> best;
  for (const Branch& model : unbinding->branches) {
    for (int64_t along = 0; along < model.end->rank() && (!best || best->nodes > 2); ++along) {
      auto packing = pack(*reordering, *x->shape(), *unbinding, model, along, patch.opset());
      if (packing && (!best || packing->nodes < best->nodes)) best = std::move(packing);
    }
  }
  if (!best) return refuse("the slices have no static axis to lie along");

  const int64_t count = std::ssize(unbinding->branches);
  Value* packed = add_spelling(patch, x, best->spelling, best->shape, {});
  const Values pieces = patch.split(packed, best->axis, Ints(count, best->shape[best->axis].offset() / count));
  for (int64_t index = 0; index < count; ++index) {
    const Branch& branch = unbinding->branches[index];
    Value* piece = add_spelling(patch, pieces[index], best->afterwards[index], *branch.end->shape(), branch.chain);
    std::ignore = patch.replace(branch.end, piece);
  }
  return {};
}

}  // namespace

Patterns unbinding_patterns() {
  return {{"UnbindAsSplit",
           {Op::Transpose, Op::Split},
           unbind_as_split,
           "x[0], x[1], ... = Split(x with that axis merged into another), the slices' layout operators done once"}};
}

}  // namespace onnxslim
