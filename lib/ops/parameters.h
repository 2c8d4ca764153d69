#pragma once

#include <optional>
#include <vector>

#include "lib/ir/node.h"

// Reads operators' parameters however the opset spells them. Each function gives nothing where a parameter is not
// known before run time or is invalid. Axes come back non-negative, so the rank must be known.
namespace onnxslim {

/// The elements of a small integer or boolean tensor, as expressions. Null is accepted.
std::optional<std::vector<Dim>> dims_in(const Value* value);
/// The same, if they are all numbers.
std::optional<Ints> ints_in(const Value* value);
/// The number in a constant of one element, whatever its rank.
std::optional<double> scalar_in(const Value* value);
/// The number that fills a constant of any size.
std::optional<double> uniform_in(const Value* value);

std::optional<int64_t> normalized_axis(int64_t axis, int64_t rank);
/// Keeps the order, and refuses repeats.
std::optional<Ints> normalized_axes(Ints axes, int64_t rank);
/// The `axis` attribute, counted in input 0.
std::optional<int64_t> axis_of(const Node& node, int64_t fallback);

/// A parameter that moved from an attribute to an input. Gives `absent` if the node has neither.
std::optional<std::vector<Dim>> list_parameter(const Node& node, std::string_view attribute, size_t input,
                                               std::optional<std::vector<Dim>> absent = std::nullopt);

std::optional<Ints> transpose_perm(const Node& node);
/// Sorted. For Squeeze they count in the input, for Unsqueeze in the output.
std::optional<Ints> squeeze_axes(const Node& node);
std::optional<Ints> unsqueeze_axes(const Node& node);

struct Reduction {
  Ints axes;  // Sorted; empty where `noop_with_empty_axes` leaves nothing to reduce.
  bool keepdims = true;
  bool operator==(const Reduction&) const = default;
};
/// Of a Reduce operator, ArgMax or ArgMin.
std::optional<Reduction> reduction_of(const Node& node);

/// One axis of a Slice as it is written: negative and unclamped bounds too.
struct SliceAxis {
  int64_t axis = 0;
  Dim start;
  Dim end;
  int64_t step = 1;
};
std::optional<std::vector<SliceAxis>> slice_axes(const Node& node);

/// The elements that a Slice takes along one axis: `first`, `first + step` and so on, `count` of them.
struct SliceExtent {
  Dim first;
  Dim count;
};
SliceExtent slice_extent(const SliceAxis& slice, Dim size);

/// The size of each piece of a Split.
std::optional<std::vector<Dim>> split_sizes(const Node& node);

/// The amounts before every axis, then those after, with `axes` applied.
std::optional<std::vector<Dim>> pad_amounts(const Node& node);
/// What a Pad fills with, if its mode is "constant".
std::optional<double> pad_fill(const Node& node);

struct ClipBounds {
  std::optional<double> low;
  std::optional<double> high;
};
/// Of a Clip or a Relu.
std::optional<ClipBounds> clip_bounds(const Node& node);

}  // namespace onnxslim
