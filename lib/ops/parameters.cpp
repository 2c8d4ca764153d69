#include "lib/ops/parameters.h"

#include <algorithm>
#include <cfloat>

#include "lib/ir/model.h"
#include "lib/ops/permutation.h"

namespace onnxslim {
namespace {

// Parameter lists are as long as a rank or a Split's outputs; anything longer is data.
constexpr int64_t kMaxListLength = 4096;

// No tensor that holds an element has a dim this large, so a bound past it means "to the end".
constexpr int64_t kBeyondAnyDim = int64_t{1} << 62;

int opset_of(const Node& node) { return node.input(0)->graph->model->opset(); }

std::optional<Ints> int_list(const Node& node, std::string_view attribute, size_t input, const Ints& absent) {
  const auto list = list_parameter(node, attribute, input, to_shape(absent));
  return list ? constants_of(*list) : std::nullopt;
}

std::optional<Ints> sorted_axes(const std::optional<Ints>& written, int64_t rank) {
  std::optional<Ints> axes = written ? normalized_axes(*written, rank) : std::nullopt;
  if (axes) std::ranges::sort(*axes);
  return axes;
}

// A negative bound counts from the end.
Dim clamped_bound(Dim bound, Dim size, Dim lowest, Dim highest) {
  if (provably_le(kBeyondAnyDim, bound)) return highest;
  if (provably_le(bound, -kBeyondAnyDim)) return min(lowest, highest);
  const Dim is_negative = min(max(-bound, 0), 1);
  return min(max(is_negative == 0 ? bound : bound + (size * is_negative), lowest), highest);
}

}  // namespace

std::optional<std::vector<Dim>> dims_in(const Value* value) {
  if (value == nullptr || (!is_integer(value->dtype()) && value->dtype() != DType::Bool)) return std::nullopt;
  if (value->type.contents) return value->type.contents;
  if (value->constant && value->constant->count() <= kMaxListLength) return to_shape(value->constant->to_ints());
  return std::nullopt;
}

std::optional<Ints> ints_in(const Value* value) {
  const auto dims = dims_in(value);
  return dims ? constants_of(*dims) : std::nullopt;
}

std::optional<double> scalar_in(const Value* value) {
  return value && value->constant && value->constant->count() == 1 ? uniform_in(value) : std::nullopt;
}

std::optional<double> uniform_in(const Value* value) {
  return value && value->constant ? value->constant->uniform_value() : std::nullopt;
}

std::optional<int64_t> normalized_axis(int64_t axis, int64_t rank) {
  if (rank < 0 || axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

std::optional<Ints> normalized_axes(Ints axes, int64_t rank) {
  if (rank < 0) return std::nullopt;
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    const std::optional<int64_t> counted = normalized_axis(axis, rank);
    if (!counted || seen[*counted]) return std::nullopt;
    axis = *counted;
    seen[axis] = true;
  }
  return axes;
}

std::optional<int64_t> axis_of(const Node& node, int64_t fallback) {
  return normalized_axis(node.int_or("axis", fallback), node.input(0)->rank());
}

std::optional<std::vector<Dim>> list_parameter(const Node& node, std::string_view attribute, size_t input,
                                               std::optional<std::vector<Dim>> absent) {
  if (node.input(input)) return dims_in(node.input(input));
  const auto* list = node.find<Ints>(attribute);
  return list ? to_shape(*list) : std::move(absent);
}

std::optional<Ints> transpose_perm(const Node& node) {
  const int64_t rank = node.input(0)->rank();
  if (const auto* perm = node.find<Ints>("perm")) {
    const bool fits = rank < 0 || rank == std::ssize(*perm);
    return fits && normalized_axes(*perm, std::ssize(*perm)) == *perm ? std::optional(*perm) : std::nullopt;
  }
  if (rank < 0) return std::nullopt;
  Ints reversed = identity_perm(rank);
  std::ranges::reverse(reversed);
  return reversed;
}

std::optional<Ints> squeeze_axes(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  const std::optional<Ints> written = int_list(node, "axes", 1, {});
  if (!shape || !written) return std::nullopt;
  if (!written->empty()) return sorted_axes(written, std::ssize(*shape));
  Ints ones;
  for (int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
    if ((*shape)[axis] == 1) {
      ones.push_back(axis);
    } else if (!provably_different((*shape)[axis], 1)) {
      return std::nullopt;
    }
  }
  // An empty list squeezes nothing by the spec, and every 1 in ONNX Runtime.
  const bool list_is_given = node.input(1) || node.find<Ints>("axes");
  return list_is_given && !ones.empty() ? std::nullopt : std::optional(ones);
}

std::optional<Ints> unsqueeze_axes(const Node& node) {
  const auto list = list_parameter(node, "axes", 1);
  if (!list || node.input(0)->rank() < 0) return std::nullopt;
  return sorted_axes(constants_of(*list), node.input(0)->rank() + std::ssize(*list));
}

std::optional<Reduction> reduction_of(const Node& node) {
  const int64_t rank = node.input(0)->rank();
  const bool is_arg = node.op == Op::ArgMax || node.op == Op::ArgMin;
  std::optional<Ints> axes = sorted_axes(is_arg ? Ints{node.int_or("axis", 0)} : int_list(node, "axes", 1, {}), rank);
  if (!axes) return std::nullopt;
  if (axes->empty() && node.int_or("noop_with_empty_axes", 0) == 0) axes = identity_perm(rank);
  return Reduction{.axes = std::move(*axes), .keepdims = node.int_or("keepdims", 1) != 0};
}

std::optional<std::vector<SliceAxis>> slice_axes(const Node& node) {
  const auto starts = list_parameter(node, "starts", 1);
  const auto ends = list_parameter(node, "ends", 2);
  if (!starts || !ends || starts->size() != ends->size()) return std::nullopt;
  const std::optional<Ints> written = int_list(node, "axes", 3, identity_perm(std::ssize(*starts)));
  const std::optional<Ints> axes = written ? normalized_axes(*written, node.input(0)->rank()) : std::nullopt;
  const std::optional<Ints> steps = int_list(node, "steps", 4, Ints(starts->size(), 1));
  if (!axes || !steps || axes->size() != starts->size() || steps->size() != starts->size()) return std::nullopt;
  if (std::ranges::contains(*steps, 0)) return std::nullopt;
  std::vector<SliceAxis> slices(starts->size());
  for (size_t index = 0; index < slices.size(); ++index) {
    slices[index] = {.axis = (*axes)[index], .start = (*starts)[index], .end = (*ends)[index], .step = (*steps)[index]};
  }
  return slices;
}

SliceExtent slice_extent(const SliceAxis& slice, Dim size) {
  // ONNX Runtime reads the largest int32 and int64 as "to the end" in both directions; the spec, only forward.
  const bool to_the_end = slice.end == INT32_MAX || slice.end == INT64_MAX;
  if (slice.step > 0) {
    const Dim first = clamped_bound(slice.start, size, 0, size);
    const Dim end = to_the_end ? size : clamped_bound(slice.end, size, 0, size);
    return {.first = first, .count = max(ceil_div(end - first, slice.step), 0)};
  }
  const Dim first = clamped_bound(slice.start, size, 0, size - 1);
  const Dim end = to_the_end ? Dim() : clamped_bound(slice.end, size, -1, size - 1);
  return {.first = first, .count = max(ceil_div(first - end, -Dim(slice.step)), 0)};
}

std::optional<std::vector<Dim>> split_sizes(const Node& node) {
  const int64_t count = std::ssize(node.outputs);
  const auto given = list_parameter(node, "split", 1, Shape());
  if (!given || !given->empty()) return given && std::ssize(*given) == count ? given : std::nullopt;
  const std::optional<int64_t> axis = axis_of(node, 0);
  if (!axis) return std::nullopt;
  const Dim total = (*node.input(0)->shape())[*axis];
  if (opset_of(node) < 18) return std::vector(count, floor_div(total, count));
  std::vector sizes(count, ceil_div(total, count));
  sizes.back() = total - (sizes.front() * (count - 1));
  return sizes;
}

std::optional<std::vector<Dim>> pad_amounts(const Node& node) {
  const int64_t rank = node.input(0)->rank();
  const auto amounts = list_parameter(node, "pads", 1);
  if (!amounts || rank < 0) return std::nullopt;
  const std::optional<Ints> written = node.input(3) ? ints_in(node.input(3)) : identity_perm(rank);
  const std::optional<Ints> axes = written ? normalized_axes(*written, rank) : std::nullopt;
  if (!axes || amounts->size() != 2 * axes->size()) return std::nullopt;
  std::vector<Dim> all(2 * rank, 0);
  for (size_t index = 0; index < axes->size(); ++index) {
    all[(*axes)[index]] = (*amounts)[index];
    all[(*axes)[index] + rank] = (*amounts)[index + axes->size()];
  }
  return all;
}

std::optional<double> pad_fill(const Node& node) {
  if (node.string_or("mode", "constant") != "constant") return std::nullopt;
  return node.input(2) ? scalar_in(node.input(2)) : node.float_or("value", 0);
}

std::optional<ClipBounds> clip_bounds(const Node& node) {
  if (node.op == Op::Relu) return ClipBounds{.low = 0};
  // The attributes default to float's extremes, which do clip a double.
  const bool has_float_defaults = opset_of(node) < 11 && node.input(0)->dtype() == DType::Double;
  const auto bound = [&](std::string_view attribute, size_t input, double extreme) -> std::optional<double> {
    if (const auto* value = node.find<float>(attribute)) return *value;
    return has_float_defaults ? extreme : scalar_in(node.input(input));
  };
  const ClipBounds bounds{.low = bound("min", 1, -FLT_MAX), .high = bound("max", 2, FLT_MAX)};
  if ((node.input(1) && !bounds.low) || (node.input(2) && !bounds.high)) return std::nullopt;
  return bounds;
}

}  // namespace onnxslim
