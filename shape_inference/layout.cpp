// Operators that rearrange, repeat, join or cut tensors along whole axes.
#include <algorithm>

#include "lib/ops/parameters.h"
#include "shape_inference/contents.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

void set_view(Context& context, std::optional<Shape> shape) {
  context.set(0, context.dtype(0), std::move(shape));
  copy_contents(context.input(0), context.output());
}

Dim product_without(Shape dims, size_t axis) {
  dims[axis] = 1;
  return product(dims);
}

// An entry that is 0 at run time copies the input's dim at its position.
Dim size_for_entry(Context& context, const Shape& target, int64_t axis) {
  const Dim entry = target[axis];
  if (!provably_nonnegative(entry)) return {};
  if (provably_positive(entry) || context.node.int_or("allowzero", 0) != 0) return entry;
  if (!context.shape(0)) return {};
  if (axis >= context.rank(0)) {
    context.require_at_least(entry, 1);
    return entry;
  }
  const Dim copied = context.dim(0, axis);
  context.link_dim_names(entry, copied);
  // If the input is empty whenever the entry is 0, and no other entry can be, the copied dim has to be 0 too.
  const bool others_are_positive =
      provably_positive(product_without(target, axis)) && std::ranges::all_of(target, provably_nonnegative);
  if (others_are_positive && exact_div(product(*context.shape(0)), entry).known()) return entry;
  return nonzero_or(entry, copied);
}

void reshape(Context& context) {
  const std::optional<Shape> target = list_in(context, 1);
  if (!target) return set_view(context, std::nullopt);
  if (std::ranges::count(*target, Dim(-1)) > 1) context.contradiction("the target has -1 twice");
  if (std::ranges::any_of(*target, [](Dim entry) { return provably_lt(entry, -1); }))
    context.contradiction("the target has an entry below -1");
  Shape shape(target->size());
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = size_for_entry(context, *target, axis);

  const Dim count = context.shape(0) ? product(*context.shape(0)) : Dim();
  const auto open = std::ranges::find(*target, Dim(-1));
  if (open != target->end()) {
    for (const Dim dim : shape) context.require_at_least(dim, 1);
  }
  // Where just one size is missing and the others cannot be 0, the count gives it.
  const auto missing = std::ranges::find_if_not(shape, &Dim::known);
  if (missing != shape.end()) {
    const Dim others = product_without(shape, missing - shape.begin());
    if (open != target->end() || provably_positive(others)) {
      context.link_dim_names(count, others, true);
      *missing = floor_div(count, others);
    }
  }
  context.require_equal(count, product(shape));
  set_view(context, std::move(shape));
}

void flatten(Context& context) {
  Shape shape(2);
  if (const Shape* input = context.shape(0)) {
    const int64_t written = context.node.int_or("axis", 1);
    const int64_t axis = written == context.rank(0) ? written : context.axis(written, context.rank(0));
    shape = {product(std::span(*input).first(axis)), product(std::span(*input).subspan(axis))};
  }
  set_view(context, std::move(shape));
}

void squeeze(Context& context) {
  const std::optional<Ints> axes = squeeze_axes(context.node);
  if (!axes) return set_view(context, std::nullopt);
  Shape shape;
  for (int64_t axis = 0; axis < context.rank(0); ++axis) {
    if (std::ranges::contains(*axes, axis)) {
      context.require_equal(context.dim(0, axis), 1);
    } else {
      shape.push_back(context.dim(0, axis));
    }
  }
  set_view(context, std::move(shape));
}

void unsqueeze(Context& context) {
  const std::optional<Ints> axes = unsqueeze_axes(context.node);
  // A scalar has only one way to gain one axis.
  if (!axes && context.rank(0) == 0 && context.input(1).shape == Shape{1}) return set_view(context, Shape{1});
  if (!axes) return set_view(context, std::nullopt);
  Shape shape = *context.shape(0);
  for (const int64_t axis : *axes) shape.insert(shape.begin() + axis, 1);
  set_view(context, std::move(shape));
}

void transpose(Context& context) {
  const std::optional<Ints> perm = transpose_perm(context.node);
  if (!perm && context.shape(0)) context.contradiction("perm is no order of its axes");
  if (!perm) return context.set(0, context.dtype(0), std::nullopt);
  Shape shape;
  for (const int64_t axis : *perm) shape.push_back(context.dim(0, axis));
  context.set(0, context.dtype(0), std::move(shape));
  select_contents(context.input(0), context.output(), [&](Ints& position) {
    const Ints written = position;
    for (size_t axis = 0; axis < written.size(); ++axis) position[(*perm)[axis]] = written[axis];
  });
}

void expand(Context& context) {
  const std::optional<Shape> target = list_in(context, 1);
  std::optional<Shape> shape;
  if (target && context.shape(0)) {
    for (const Dim dim : *target) context.require_at_least(dim, 0);
    shape = context.broadcast(*context.shape(0), *target);
  }
  context.set(0, context.dtype(0), std::move(shape));
  select_contents(context.input(0), context.output(), [](Ints&) {});
}

void tile(Context& context) {
  std::optional<Shape> shape = list_in(context, 1);
  if (shape) context.require_rank(0, std::ssize(*shape));
  for (int64_t axis = 0; shape && axis < std::ssize(*shape); ++axis)
    (*shape)[axis] = (*shape)[axis] * context.dim(0, axis);
  context.set(0, context.dtype(0), std::move(shape));
  select_contents(context.input(0), context.output(), [&](Ints& position) {
    for (int64_t axis = 0; axis < context.rank(0); ++axis) position[axis] %= context.dim(0, axis).offset();
  });
}

void join_contents(Context& context, int64_t axis) {
  Type& result = context.output();
  // The contents of a list of sizes say more than their least and greatest would, which are costly to spell.
  const auto has_contents = [](const Value* part) { return part->type.contents.has_value(); };
  const bool needs_bounds = !small_count(result.shape) || !std::ranges::all_of(context.node.inputs(), has_contents);
  if (needs_bounds) copy_bounds(context.input(0), result);
  for (const Value* part : context.node.inputs()) {
    result.low = min(result.low, part->type.low);
    result.high = max(result.high, part->type.high);
    result.denominator = std::max(result.denominator, part->type.denominator);
  }
  fill_contents(result, [&](Ints position) {
    for (const Value* part : context.node.inputs()) {
      const Type& type = part->type;
      if (!type.shape || !(*type.shape)[axis].is_constant()) break;
      if (position[axis] < (*type.shape)[axis].offset()) {
        if (!type.contents || result.denominator % type.denominator != 0) break;
        return element_at(type, position) * (result.denominator / type.denominator);
      }
      position[axis] -= (*type.shape)[axis].offset();
    }
    return Dim();
  });
}

// ONNX Runtime skips a part without elements, whatever its other dims.
bool is_empty_misfit(const Value& part, const Shape& shape, int64_t axis) {
  if (!std::ranges::contains(*part.shape(), Dim(0)) && !std::ranges::contains(shape, Dim(0))) return false;
  if (part.rank() != std::ssize(shape)) return true;
  for (int64_t other = 0; other < part.rank(); ++other) {
    if (other != axis && provably_different((*part.shape())[other], shape[other])) return true;
  }
  return false;
}

void concat(Context& context) {
  const std::vector<Value*>& parts = context.node.inputs();
  if (std::ranges::contains(parts, nullptr)) return;
  const auto typed = std::ranges::find_if(parts, [](const Value* part) { return part->dtype() != DType::Undefined; });
  context.set(0, typed == parts.end() ? DType::Undefined : (*typed)->dtype(), std::nullopt);
  const auto ranked = std::ranges::find_if(parts, &Value::shape);
  if (ranked == parts.end()) return;
  Shape shape = *(*ranked)->shape();
  const int64_t axis = context.axis(context.node.int_or("axis", 0), std::ssize(shape));
  if (std::ranges::any_of(parts, [&](Value* part) { return part->shape() && is_empty_misfit(*part, shape, axis); })) {
    return;
  }
  shape[axis] = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    context.require_rank(index, std::ssize(shape));
    for (int64_t other = 0; other < std::ssize(shape); ++other) {
      const Dim dim = context.dim(index, other);
      shape[other] = other == axis ? shape[other] + dim : context.require_equal(shape[other], dim);
    }
  }
  context.output().shape = std::move(shape);
  join_contents(context, axis);
}

void split(Context& context) {
  const int64_t written = context.node.int_or("axis", 0);
  const size_t count = context.node.outputs.size();
  const std::vector<Dim> sizes = split_sizes(context.node).value_or(Shape(count));
  Dim start = 0;
  for (size_t index = 0; index < count; ++index) {
    context.set(index, context.dtype(0), shape_with(context, 0, written, sizes[index]));
    copy_bounds(context.input(0), context.output(index));
    if (start.is_constant()) {
      select_contents(context.input(0), context.output(index),
                      [&](Ints& position) { position[context.axis(written, context.rank(0))] += start.offset(); });
    }
    start = start + sizes[index];
  }
  context.require_equal(context.dim(0, written), start);
}

void pad(Context& context) {
  std::optional<Shape> shape = context.input(0).shape;
  const auto amounts = pad_amounts(context.node);
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    (*shape)[axis] = amounts ? (*shape)[axis] + (*amounts)[axis] + (*amounts)[axis + shape->size()] : Dim();
  }
  context.set(0, context.dtype(0), std::move(shape));
}

}  // namespace

Rules layout_rules() {
  return {
      {"Concat", concat},       {"Expand", expand},       {"Flatten", flatten}, {"Pad", pad},
      {"Reshape", reshape},     {"Split", split},         {"Squeeze", squeeze}, {"Tile", tile},
      {"Transpose", transpose}, {"Unsqueeze", unsqueeze},
  };
}

}  // namespace onnxslim
