// Indexing by positions that are computed at run time.
#include <algorithm>

#include "lib/ops/views.h"
#include "patterns/cleanup/elements.h"
#include "patterns/layout/chain.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// A tensor whose elements are their own positions along one axis.
struct Positions {
  Value* ramp = nullptr;  // 0, 1, 2 and so on, along its one axis that is not of size 1.
  int64_t from_end = 0;   // The axis, with the last as 0.

  Dim count() const { return product(*ramp->shape()); }
};

/// Through Expand and the views that add or drop axes of size 1.
std::optional<Positions> positions_in(Value* value, int steps_left = 8) {
  const Node* node = value->producer;
  if (value->rank() > 0 && (value->rank() == 1 || value->constant) && is_ramp(value)) {
    const Shape& shape = *value->shape();
    const auto axis = std::ranges::find(shape.rbegin(), shape.rend(), product(shape));
    return axis == shape.rend() ? std::nullopt : std::optional(Positions{value, axis - shape.rbegin()});
  }
  if (!node || node->contradictory || !value->shape() || steps_left == 0) return std::nullopt;
  if (node->op != Op::Expand && !is_view(*node)) return std::nullopt;
  std::optional<Positions> positions = positions_in(node->input(0), steps_left - 1);
  if (!positions) return std::nullopt;
  if (node->op != Op::Expand) {
    const std::optional<Ints> added = added_unit_axes(*node->input(0)->shape(), *value->shape());
    if (!added) return std::nullopt;
    int64_t axis = node->input(0)->rank() - 1 - positions->from_end;
    for (const int64_t unit : *added) axis += unit <= axis ? 1 : 0;
    positions->from_end = value->rank() - 1 - axis;
  }
  return value->shape()->rbegin()[positions->from_end] == positions->count() ? positions : std::nullopt;
}

/// `x` at every combination of the positions, which stand for its first axes and span the root's indices.
Verdict replace_by_grid(const Node& root, Patch& patch, Value* x, const std::vector<Positions>& grid) {
  if (std::ranges::adjacent_find(grid, std::less_equal(), &Positions::from_end) != grid.end())
    return refuse("it reorders the axes");
  const Shape sizes = *x->shape();
  const auto may_be_empty = [](const Positions& positions) { return !provably_positive(positions.count()); };
  for (int64_t axis = 0; axis < std::ssize(grid); ++axis) {
    if (grid[axis].count() == sizes[axis]) continue;
    if (std::ranges::count_if(grid, may_be_empty) > (may_be_empty(grid[axis]) ? 1 : 0)) {
      return refuse("an index may be out of range, which an empty grid would hide");
    }
    x = patch.gather(x, patch.reshape(grid[axis].ramp, {grid[axis].count()}), axis);
  }
  if (!x->shape() || !added_unit_axes(*x->shape(), *root.output()->shape())) return refuse("it repeats entries");
  return patch.replace_root(patch.reshape(x, *root.output()->shape()));
}

Verdict gather_by_stacked_grid(Node& root, Patch& patch) {
  const Node* stack = made_by(root.input(1), Op::Concat);
  if (!stack || root.int_or("batch_dims", 0) != 0 || !root.output()->shape() ||
      axis_of(*stack, 0) != root.input(1)->rank() - 1 || std::ssize(stack->inputs()) > root.input(0)->rank()) {
    return refuse("its indices are not stacked along the last axis");
  }
  std::vector<Positions> grid;
  for (Value* part : stack->inputs()) {
    const std::optional<Positions> positions = positions_in(part);
    if (!positions || part->shape()->back() != 1) return refuse("its indices are not made of ranges");
    grid.push_back(*positions);
  }
  return replace_by_grid(root, patch, root.input(0), grid);
}

/// `rows * stride` where `rows` are positions and the stride is one number.
std::optional<std::pair<Positions, Dim>> scaled_positions_in(const Value* value) {
  const Node* product = made_by(value, Op::Mul);
  for (size_t side = 0; product && side < 2; ++side) {
    const auto stride = dims_in(product->input(1 - side));
    const auto rows = stride && stride->size() == 1 ? positions_in(product->input(side)) : std::nullopt;
    if (rows) return std::pair(*rows, stride->front());
  }
  return std::nullopt;
}

Verdict gather_by_flat_grid(Node& root, Patch& patch) {
  const Node* flatten = layout_maker(root.input(0));
  const Node* sum = made_by(root.input(1), Op::Add);
  if (!sum || !flatten || !is_view(*flatten) || axis_of(root, 0) != 0 || !root.output()->shape()) {
    return refuse("it does not index a flattened tensor by a sum");
  }
  Value* x = flatten->input(0);
  if (x->rank() < 2 || root.input(0)->shape()->front() != product(std::span(*x->shape()).first(2))) {
    return refuse("the axis is not two axes joined");
  }
  const Shape& sizes = *x->shape();
  for (Value* operand : sum->inputs()) {
    const auto rows = scaled_positions_in(operand);
    const auto columns = rows ? positions_in(other_input(*sum, operand)) : std::nullopt;
    if (!columns || rows->second != sizes[1]) continue;
    // A column past the end stands for the next row. If every row is taken, it fails in the last.
    if (rows->first.count() == sizes[0] || provably_le(columns->count(), sizes[1])) {
      return replace_by_grid(root, patch, x, {rows->first, *columns});
    }
  }
  return refuse("its indices are not proved to be `row * width + column` within the rows");
}

Verdict overwrite_by_grid(Node& root, Patch& patch) {
  const Node* stack = made_by(root.input(1), Op::Concat);
  const int64_t depth = root.input(1)->rank() - 1;
  if (!stack || axis_of(*stack, 0) != depth || std::ssize(stack->inputs()) != depth ||
      root.string_or("reduction", "none") != "none") {
    return refuse("its indices are not stacked along the last axis");
  }
  if (!have_same_shape(root.input(0), root.input(2)) || root.input(0)->rank() < depth)
    return refuse("the updates are not proved to be as large as the data");
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Dim size = (*root.input(0)->shape())[axis];
    const std::optional<Positions> positions = positions_in(stack->input(axis));
    const bool runs_through = positions && positions->from_end == depth - axis && positions->count() == size;
    if (!runs_through && size != 1) return refuse("its indices are not proved to be every position in order");
  }
  return patch.replace_root(root.input(2));
}

}  // namespace

Patterns grid_patterns() {
  return {
      {"StackedGrid", {Op::GatherND}, gather_by_stacked_grid, "GatherND(x, grid of Range(m) and Range(n)) = x[:m, :n]"},
      {"FlatGrid", {Op::Gather}, gather_by_flat_grid, "Gather(Flatten(x), Range(rows) * width + Range(n)) = x[:, :n]"},
      {"ScatterByGrid", {Op::ScatterND}, overwrite_by_grid, "ScatterND(x, grid of every position, y) = y"},
  };
}

}  // namespace onnxslim
