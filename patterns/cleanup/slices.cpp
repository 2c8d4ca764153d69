// Slice and Pad.
#include <algorithm>

#include "patterns/cleanup/elements.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

bool is_constant(const SliceAxis& axis) { return axis.start.is_constant() && axis.end.is_constant(); }
bool is_open(Dim end) { return end == INT32_MAX || provably_le(int64_t{1} << 62, end); }

/// For an axis of static size, in any direction.
std::optional<SliceAxis> composed_by_extent(const SliceAxis& inner, const SliceAxis& outer, Dim size) {
  const SliceExtent taken = slice_extent(inner, size);
  const SliceExtent retaken = slice_extent(outer, taken.count);
  const Dim step = Dim(inner.step) * outer.step;
  const Dim first = taken.first + (retaken.first * inner.step);
  const Dim end = first + ((retaken.count - 1) * step) + (provably_positive(step) ? 1 : -1);
  if (!size.is_constant() || !end.is_constant() || !provably_positive(retaken.count)) return std::nullopt;
  return SliceAxis{.axis = inner.axis, .start = first, .end = end == -1 ? INT64_MIN : end, .step = step.offset()};
}

/// For an axis of any size: forward, with starts that count from the front.
std::optional<SliceAxis> composed_by_bounds(const SliceAxis& inner, const SliceAxis& outer) {
  if (inner.step != 1 || outer.step < 0 || inner.start.offset() < 0 || outer.start.offset() < 0) return std::nullopt;
  Dim end;
  if (is_open(outer.end)) {
    end = inner.end;
  } else if (outer.end.offset() >= 0) {
    if (inner.end.offset() >= 0) end = min(inner.end, inner.start + outer.end);
  } else if (is_open(inner.end)) {
    end = outer.end;
  } else if (inner.end.offset() < 0) {
    end = inner.end + outer.end;
  }
  const SliceAxis both{.axis = inner.axis, .start = inner.start + outer.start, .end = end, .step = outer.step};
  return is_constant(both) ? std::optional(both) : std::nullopt;
}

Verdict merge_slices(Node& root, Patch& patch) {
  const Node* first = made_by(root.input(0), Op::Slice);
  if (!first) return refuse("it does not read a Slice");
  auto axes = slice_axes(*first);
  const auto later = slice_axes(root);
  if (!axes || !later || !std::ranges::all_of(*axes, is_constant) || !std::ranges::all_of(*later, is_constant)) {
    return refuse("a bound is dynamic");
  }
  for (const SliceAxis& outer : *later) {
    const auto inner = std::ranges::find(*axes, outer.axis, &SliceAxis::axis);
    if (inner == axes->end()) {
      axes->push_back(outer);
      continue;
    }
    std::optional<SliceAxis> both = composed_by_extent(*inner, outer, (*first->input(0)->shape())[outer.axis]);
    if (!both) both = composed_by_bounds(*inner, outer);
    if (!both) return refuse("two cuts of a dynamic axis count from different ends");
    *inner = *both;
  }
  return patch.replace_root(typed_like(patch.slice(first->input(0), *axes), root.output()));
}

/// A number that a forward Slice reads as it reads `bound`, or else unknown.
Dim constant_bound(Dim bound, Dim size) {
  if (bound.is_constant()) return bound;
  if (provably_le(size, bound)) return INT64_MAX;
  const Dim from_end = bound - size;
  // Below 0, `size - k` would itself count from the end. For k up to 2 that still comes to the front.
  const bool stays_in_front = provably_nonnegative(bound) || provably_le(-2, from_end);
  return from_end.is_constant() && stays_in_front ? from_end : Dim();
}

Verdict fix_slice_bounds(Node& root, Patch& patch) {
  const auto axes = slice_axes(root);
  if (!axes || std::ranges::all_of(*axes, is_constant)) return refuse("its bounds are numbers already, or unknown");
  if (std::ranges::any_of(*axes, [](const SliceAxis& axis) { return axis.step < 0; }))
    return refuse("it steps backward");
  Values inputs = root.inputs();
  for (const auto& [input, bound] : {std::pair(1, &SliceAxis::start), std::pair(2, &SliceAxis::end)}) {
    Shape bounds;
    for (const SliceAxis& axis : *axes)
      bounds.push_back(constant_bound(axis.*bound, (*root.input(0)->shape())[axis.axis]));
    std::optional<Ints> numbers = constants_of(bounds);
    if (!numbers || inputs[input]->constant) continue;
    const DType dtype = inputs[input]->dtype();
    if (dtype == DType::Int32) std::ranges::replace(*numbers, INT64_MAX, INT32_MAX);
    inputs[input] = patch.constant(tensor_from_ints(dtype, {std::ssize(*numbers)}, *numbers));
  }
  if (inputs == root.inputs()) return refuse("no bound is at a fixed distance from the end");
  return patch.replace_root(typed_like(patch.add_like(root, inputs), root.output()));
}

Verdict merge_pads(Node& root, Patch& patch) {
  const Node* first = made_by(root.input(0), Op::Pad);
  if (!first || !pad_fill(root) || pad_fill(*first) != pad_fill(root))
    return refuse("it does not read a Pad with the same fill");
  auto amounts = pad_amounts(*first);
  const auto more = pad_amounts(root);
  if (!amounts || !more || !std::ranges::all_of(*amounts, provably_nonnegative) ||
      !std::ranges::all_of(*more, provably_nonnegative)) {
    return refuse("an amount may be negative");
  }
  std::ranges::transform(*amounts, *more, amounts->begin(), std::plus());
  const std::optional<Ints> sums = constants_of(*amounts);
  if (!sums) return refuse("an amount is dynamic");
  if (pad_fill(root) == 0) return patch.replace_root(patch.pad(first->input(0), *sums));
  if (root.input(2)) return patch.replace_root(patch.add(Op::Pad, {first->input(0), patch.ints(*sums), root.input(2)}));
  return patch.replace_root(
      patch.add(Op::Pad, {first->input(0)}, {{"pads", *sums}, {"value", root.float_or("value", 0)}}));
}

Verdict cut_padding_off(Node& root, Patch& patch) {
  const Node* pad = made_by(root.input(0), Op::Pad);
  const auto amounts = pad ? pad_amounts(*pad) : std::nullopt;
  const auto axes = amounts ? slice_axes(root) : std::nullopt;
  if (!axes || !std::ranges::all_of(*amounts, provably_nonnegative))
    return refuse("it does not read a Pad that only adds");
  Shape firsts(root.input(0)->rank(), 0);
  for (const SliceAxis& axis : *axes) {
    firsts[axis.axis] = axis.step == 1 ? slice_extent(axis, (*root.input(0)->shape())[axis.axis]).first : Dim();
  }
  if (!have_same_shape(pad->input(0), root.output()) ||
      !std::ranges::equal(firsts, std::span(*amounts).first(firsts.size()))) {
    return refuse("it does not take exactly what was padded");
  }
  return patch.replace_root(pad->input(0));
}

}  // namespace

Patterns slice_patterns() {
  return {
      {"SliceBounds", {Op::Slice}, fix_slice_bounds, "x[a : size] = x[a:]; x[size - k :] = x[-k:]"},
      {"SliceChain", {Op::Slice}, merge_slices, "Slice(Slice(x)) = Slice(x)"},
      {"PadChain", {Op::Pad}, merge_pads, "Pad(Pad(x, a), b) = Pad(x, a + b) for one fill"},
      {"SliceOfPad", {Op::Slice}, cut_padding_off, "Slice(Pad(x)) = x where it cuts off just the padding"},
  };
}

}  // namespace onnxslim
