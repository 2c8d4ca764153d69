// Operators that pick elements by position, and those that reduce axes.
#include <algorithm>

#include "lib/ops/parameters.h"
#include "shape_inference/contents.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

void slice(Context& context) {
  for (size_t list = 2; list <= 4 && context.shape(1); ++list) {
    if (context.shape(list) && provably_different(product(*context.shape(1)), product(*context.shape(list)))) {
      context.contradiction("its lists differ in length");
    }
  }
  const auto axes = slice_axes(context.node);
  std::optional<Shape> shape = context.input(0).shape;
  if (!axes && shape) std::ranges::fill(*shape, Dim());
  std::vector<Dim> firsts;
  for (size_t index = 0; axes && index < axes->size(); ++index) {
    const SliceAxis& cut = (*axes)[index];
    const SliceExtent extent = slice_extent(cut, (*shape)[cut.axis]);
    (*shape)[cut.axis] = extent.count;
    firsts.push_back(extent.first);
  }
  context.set(0, context.dtype(0), std::move(shape));
  copy_bounds(context.input(0), context.output());
  const std::optional<Ints> starts = constants_of(firsts);
  if (!axes || !starts) return;
  select_contents(context.input(0), context.output(), [&](Ints& position) {
    for (size_t index = 0; index < axes->size(); ++index) {
      int64_t& place = position[(*axes)[index].axis];
      place = (*starts)[index] + (place * (*axes)[index].step);
    }
  });
}

void gather(Context& context) {
  context.set(0, context.dtype(0), std::nullopt);
  copy_bounds(context.input(0), context.output());
  if (!context.shape(0) || !context.shape(1)) return;
  const int64_t axis = context.axis(context.node.int_or("axis", 0), context.rank(0));
  const Dim size = context.dim(0, axis);
  Shape shape = *context.shape(0);
  shape.insert_range(shape.erase(shape.begin() + axis), *context.shape(1));
  context.output().shape = std::move(shape);

  const Type& indices = context.input(1);
  if (!indices.contents || !constants_of(*indices.contents)) return;
  for (const Dim index : *indices.contents) context.require_at_least(size - max(index + 1, -index), 0);
  select_contents(context.input(0), context.output(), [&](Ints& position) {
    const auto first = position.begin() + axis;
    const auto last = first + context.rank(1);
    const int64_t index = element_at(indices, Ints(first, last)).offset();
    position.insert(position.erase(first, last), index < 0 ? index + size.offset() : index);
  });
}

void gather_elements(Context& context) {
  context.set(0, context.dtype(0), context.input(1).shape);
  copy_bounds(context.input(0), context.output());
}

void gather_nd(Context& context) {
  context.set(0, context.dtype(0), std::nullopt);
  copy_bounds(context.input(0), context.output());
  require_rank_at_least(context, 1, 1);
  const Dim consumed = context.dim(1, -1) + context.node.int_or("batch_dims", 0);
  if (!context.shape(0) || !consumed.is_constant()) return;
  if (consumed.offset() < 0 || consumed.offset() > context.rank(0)) context.contradiction("too many indices");
  Shape shape(context.shape(1)->begin(), context.shape(1)->end() - 1);
  shape.append_range(std::span(*context.shape(0)).subspan(consumed.offset()));
  context.output().shape = std::move(shape);
}

Dim reduced_integers(Op op, const std::vector<Dim>& elements) {
  if (op == Op::ReduceProd) return product(elements);
  const auto combine = [&](Dim a, Dim b) -> Dim {
    if (op == Op::ReduceSum) return a + b;
    if (op == Op::ReduceMin) return min(a, b);
    return op == Op::ReduceMax ? max(a, b) : Dim();
  };
  return elements.size() > 1 ? *std::ranges::fold_left_first(elements, combine) : Dim();
}

void reduce(Context& context) {
  const Op op = context.node.op;
  context.set(0, op == Op::ArgMax || op == Op::ArgMin ? DType::Int64 : context.dtype(0), std::nullopt);
  Type& result = context.output();
  const std::optional<Reduction> reduction = reduction_of(context.node);
  if (!reduction) {
    if (context.shape(0) && context.node.int_or("keepdims", 1) != 0) result.shape = Shape(context.rank(0));
    return;
  }
  Shape& shape = result.shape.emplace();
  for (int64_t axis = 0; axis < context.rank(0); ++axis) {
    const bool is_reduced = std::ranges::contains(reduction->axes, axis);
    if (!is_reduced || reduction->keepdims) shape.push_back(is_reduced ? 1 : context.dim(0, axis));
  }
  const Type& input = context.input(0);
  if (!input.contents || !is_integer(input.dtype) || product(shape) != 1) return;
  const Dim element = reduced_integers(op, *input.contents);
  // ONNX Runtime reduces some integers through double.
  if (is_held_exactly(element, input.dtype) && is_held_exactly(element, DType::Double)) result.contents = {element};
}

}  // namespace

Rules indexing_rules() {
  Rules rules{{"ArgMax", reduce},      {"ArgMin", reduce}, {"Gather", gather}, {"GatherElements", gather_elements},
              {"GatherND", gather_nd}, {"Slice", slice}};
  for (size_t index = 0; index < kStandardOpCount; ++index) {
    const OpInfo& info = info_of(static_cast<Op>(index));
    if (info.kind == OpKind::Reduction) rules.push_back({info.name, reduce});
  }
  return rules;
}

}  // namespace onnxslim
