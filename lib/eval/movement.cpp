#include <numeric>

#include "lib/eval/kernels.h"
#include "lib/limits.h"
#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

TensorPtr viewed(const TensorPtr& tensor, const Ints& dims) {
  require(count_of(dims) == tensor->count());
  return reshaped(*tensor, dims);
}

TensorPtr flattened(const TensorPtr& tensor) { return reshaped(*tensor, {tensor->count()}); }

TensorPtr zero_of(DType dtype) {
  require(dtype != DType::Float8E8M0);  // It has none.
  return tensor_from_bytes(dtype, {}, std::vector<std::byte>(width_of(dtype)));
}

Ints counting(int64_t count) {
  require(count <= kMaxFoldElements);
  Ints numbers(count);
  std::ranges::iota(numbers, 0);
  return numbers;
}

Ints indices_in(const Tensor& tensor) {
  require(is_integer(tensor.dtype) && tensor.count() <= kMaxFoldElements);
  return tensor.to_ints();
}

int64_t from_start(int64_t index, int64_t size) {
  require(index >= -size && index < size);
  return index < 0 ? index + size : index;
}

TensorPtr slice(const Call& call) {
  TensorPtr result = call.input(0);
  for (const SliceAxis& axis : required(slice_axes(call.node))) {
    const int64_t first = required(slice_extent(axis, result->dims[axis.axis]).first.constant());
    result = sliced(result, axis.axis, first, call.dims[axis.axis], axis.step);
  }
  return result;
}

TensorPtr tile(const Call& call) {
  const TensorPtr& input = call.input(0);
  require(input->dims.size() == call.dims.size());
  Ints spaced;
  Ints repeated;
  for (size_t axis = 0; axis < call.dims.size(); ++axis) {
    const int64_t size = input->dims[axis];
    spaced.insert(spaced.end(), {1, size});
    repeated.insert(repeated.end(), {size == 0 ? 1 : call.dims[axis] / size, size});
  }
  return viewed(broadcast_to(viewed(input, spaced), repeated), call.dims);
}

TensorPtr pad_with_fill(const TensorPtr& tensor, int64_t axis, int64_t before, int64_t after, const TensorPtr& fill) {
  const auto border = [&](int64_t size) {
    Ints dims = tensor->dims;
    dims[axis] = size;
    return broadcast_to(fill, dims);
  };
  return concatenated({border(before), tensor, border(after)}, axis);
}

TensorPtr pad_from_inside(const TensorPtr& tensor, int64_t axis, int64_t before, int64_t after, std::string_view mode) {
  const int64_t size = tensor->dims[axis];
  const int64_t widest = std::max(before, after);
  require(size > 0 && (mode == "edge" || (mode == "reflect" && widest < size) || (mode == "wrap" && widest <= size)));
  Ints indices = counting(before + size + after);
  for (int64_t& index : indices) {
    const int64_t nearest = std::clamp<int64_t>(index - before, 0, size - 1);
    const int64_t mirrored = (2 * nearest) - (index - before);
    index = mode == "wrap" ? (index - before + size) % size : (mode == "edge" ? nearest : mirrored);
  }
  return gathered(tensor, axis, std::move(indices));
}

TensorPtr pad(const Call& call) {
  const Ints amounts = required(constants_of(required(pad_amounts(call.node))));
  const std::string_view mode = call.node.string_or("mode", "constant");
  const auto* attribute = call.node.find<float>("value");
  TensorPtr fill = call.node.input(2) ? viewed(call.input(2), {}) : zero_of(call.dtype);
  if (attribute) fill = converted(tensor_from_doubles(DType::Float, {}, std::vector<double>{*attribute}), call.dtype);
  TensorPtr result = call.input(0);
  const int64_t rank = std::ssize(result->dims);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = amounts[axis];
    const int64_t after = amounts[axis + rank];
    if (before == 0 && after == 0) continue;
    require(before >= 0 && after >= 0);
    result = mode == "constant" ? pad_with_fill(result, axis, before, after, fill)
                                : pad_from_inside(result, axis, before, after, mode);
  }
  return result;
}

TensorPtr gather(const Call& call) {
  const int64_t axis = required(axis_of(call.node, 0));
  Ints indices = indices_in(*call.input(1));
  for (int64_t& index : indices) index = from_start(index, call.input(0)->dims[axis]);
  return viewed(gathered(call.input(0), axis, std::move(indices)), call.dims);
}

/// Where in the flattened data each index of a GatherElements or ScatterElements points.
Ints element_positions(const Call& call) {
  const Ints& dims = call.input(0)->dims;
  const Ints& index_dims = call.input(1)->dims;
  require(dims.size() == index_dims.size());
  const int64_t chosen = required(axis_of(call.node, 0));
  const Ints strides = strides_of(dims);
  const Ints index_strides = strides_of(index_dims);
  Ints positions = indices_in(*call.input(1));
  for (int64_t at = 0; at < std::ssize(positions); ++at) {
    int64_t position = 0;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      const int64_t index = axis == chosen ? positions[at] : at / index_strides[axis] % index_dims[axis];
      position += from_start(index, dims[axis]) * strides[axis];
    }
    positions[at] = position;
  }
  return positions;
}

/// The data of a GatherND or ScatterND as a table of slices, and the row that each tuple of indices names.
std::pair<TensorPtr, Ints> tuple_rows(const Call& call) {
  const std::span dims = call.input(0)->dims;
  const Ints& index_dims = call.input(1)->dims;
  require(call.node.int_or("batch_dims", 0) == 0 && !index_dims.empty());
  const int64_t depth = index_dims.back();
  require(depth > 0 && depth <= std::ssize(dims));
  const Ints indices = indices_in(*call.input(1));
  Ints rows(indices.size() / depth);
  for (int64_t at = 0; at < std::ssize(indices); ++at) {
    const int64_t size = dims[at % depth];
    rows[at / depth] = (rows[at / depth] * size) + from_start(indices[at], size);
  }
  return {viewed(call.input(0), {count_of(dims.first(depth)), count_of(dims.subspan(depth))}), std::move(rows)};
}

/// A Gather from the old rows followed by the new.
TensorPtr scatter(const Call& call, const TensorPtr& table, const Ints& rows) {
  require(call.node.string_or("reduction", "none") == "none");
  Ints picks = counting(table->dims[0]);
  for (int64_t update = 0; update < std::ssize(rows); ++update) {
    require(picks[rows[update]] == rows[update]);  // Which of two updates of one row wins is undefined.
    picks[rows[update]] = table->dims[0] + update;
  }
  Ints update_dims = table->dims;
  update_dims[0] = std::ssize(rows);
  return viewed(gathered(concatenated({table, viewed(call.input(2), update_dims)}, 0), 0, std::move(picks)), call.dims);
}

TensorPtr trilu(const Call& call) {
  require(call.dims.size() >= 2);
  const int64_t diagonal = call.node.input(1) ? indices_in(*viewed(call.input(1), {})).front() : 0;
  const bool upper = call.node.int_or("upper", 1) != 0;
  const auto compute = [=, columns = call.dims.back()](int64_t first, int64_t count, std::byte* into) {
    for (int64_t at = first; at < first + count; ++at) {
      const int64_t above = (at % columns) - (at / columns);
      into[at - first] = static_cast<std::byte>(upper ? above >= diagonal : above <= diagonal);
    }
  };
  const TensorPtr kept = make_recipe(DType::Bool, Ints(call.dims.end() - 2, call.dims.end()), {}, compute);
  return selected(broadcast_to(kept, call.dims), broadcast_to(call.input(0), call.dims),
                  broadcast_to(zero_of(call.dtype), call.dims));
}

}  // namespace

TensorPtr evaluate_movement(const Call& call) {
  switch (call.node.op) {
    case Op::Identity:
    case Op::Flatten:
    case Op::Reshape:
    case Op::Squeeze:
    case Op::Unsqueeze:
      return viewed(call.input(0), call.dims);
    case Op::Transpose:
      return transposed(call.input(0), required(transpose_perm(call.node)));
    case Op::Slice:
      return slice(call);
    case Op::Expand:
      return broadcast_to(call.input(0), call.dims);
    case Op::Tile:
      return tile(call);
    case Op::ConstantOfShape: {
      const auto* value = call.node.find<TensorPtr>("value");
      return broadcast_to(value ? viewed(*value, {}) : zero_of(DType::Float), call.dims);
    }
    case Op::Concat:
      return concatenated(call.inputs(), required(axis_of(call.node, 0)));
    case Op::Pad:
      return pad(call);
    case Op::Gather:
      return gather(call);
    case Op::GatherElements:
      return viewed(gathered(flattened(call.input(0)), 0, element_positions(call)), call.dims);
    case Op::GatherND: {
      auto [table, rows] = tuple_rows(call);
      return viewed(gathered(table, 0, std::move(rows)), call.dims);
    }
    case Op::Scatter:
    case Op::ScatterElements:
      return scatter(call, flattened(call.input(0)), element_positions(call));
    case Op::ScatterND: {
      const auto [table, rows] = tuple_rows(call);
      return scatter(call, table, rows);
    }
    case Op::Trilu:
      return trilu(call);
    case Op::Where:
      return selected(broadcast_to(call.input(0), call.dims), broadcast_to(call.input(1), call.dims),
                      broadcast_to(call.input(2), call.dims));
    default:
      return nullptr;
  }
}

}  // namespace onnxslim
