#include <cstring>

#include "lib/eval/arrays.h"

namespace onnxslim {
namespace {

constexpr int64_t kJoinedChunk = 4 * kChunk;
constexpr int64_t kMaxTableBytes = 16 << 20;

/// A part of a Concat fills `size` elements from `start` in each of the result's rows.
struct Stripe {
  TensorPtr part;
  int64_t start = 0;
  int64_t size = 0;
};

void copy_stripe(const Stripe& stripe, int64_t row, int64_t first, int64_t count, std::byte* into) {
  const auto taken_before = [&](int64_t position) {
    return (position / row * stripe.size) + std::clamp<int64_t>((position % row) - stripe.start, 0, stripe.size);
  };
  const int64_t begin = taken_before(first);
  const int64_t end = taken_before(first + count);
  if (begin == end) return;
  const int64_t width = width_of(stripe.part->dtype);
  const auto elements = read_buffer<std::byte>(*stripe.part, begin, end - begin);
  for (int64_t at = begin; at < end;) {
    const int64_t column = at % stripe.size;
    const int64_t run = std::min(stripe.size - column, end - at);
    const int64_t position = (at / stripe.size * row) + stripe.start + column;
    std::memcpy(into + ((position - first) * width), elements.get() + ((at - begin) * width), run * width);
    at += run;
  }
}

/// A Gather picks rows of `inner` elements from each of several tables of `size` rows.
struct Picker {
  TensorPtr source;
  Ints indices;
  int64_t size = 0;
  int64_t inner = 0;

  void operator()(int64_t first, int64_t count, std::byte* into) const {
    const int64_t picked = std::ssize(indices) * inner;
    for (const int64_t end = first + count; first < end;) {
      const int64_t run = std::min(picked - (first % picked), end - first);
      pick(first / picked * size * inner, first % picked, run, into);
      first += run;
      into += run * width_of(source->dtype);
    }
  }

  void pick(int64_t table_start, int64_t first, int64_t count, std::byte* into) const {
    const int64_t width = width_of(source->dtype);
    const bool whole = size * inner * width <= std::min(kMaxTableBytes, count / inner * kReadCost);
    const auto table = read_buffer<std::byte>(*source, table_start, whole ? size * inner : 0);
    for (const int64_t end = first + count; first < end;) {
      const int64_t run = std::min(inner - (first % inner), end - first);
      const int64_t from = (indices[first / inner] * inner) + (first % inner);
      if (whole) {
        std::memcpy(into, table.get() + (from * width), run * width);
      } else {
        read_elements(*source, table_start + from, run, into);
      }
      first += run;
      into += run * width;
    }
  }
};

}  // namespace

TensorPtr concatenated(const Tensors& parts, int64_t axis) {
  const DType dtype = parts.front()->dtype;
  Ints dims = parts.front()->dims;
  const int64_t inner = strides_of(dims)[axis];
  std::vector<Stripe> stripes;
  int64_t total = 0;
  for (const TensorPtr& part : parts) {
    require(part->dtype == dtype && part->dims.size() == dims.size());
    dims[axis] = part->dims[axis];
    require(part->dims == dims);
    if (dims[axis] > 0) stripes.push_back({part, total * inner, dims[axis] * inner});
    total += dims[axis];
  }
  dims[axis] = total;
  if (stripes.size() == 1) return stripes.front().part;
  const auto compute = [stripes, row = total * inner](int64_t first, int64_t count, std::byte* into) {
    for (const Stripe& stripe : stripes) copy_stripe(stripe, row, first, count, into);
  };
  return make_recipe(dtype, dims, parts, compute, kJoinedChunk);
}

TensorPtr gathered(const TensorPtr& tensor, int64_t axis, Ints indices) {
  Ints dims = tensor->dims;
  const int64_t size = dims[axis];
  require(std::ranges::all_of(indices, [&](int64_t index) { return index >= 0 && index < size; }));
  dims[axis] = std::ssize(indices);
  return make_recipe(tensor->dtype, dims, {tensor}, Picker{tensor, std::move(indices), size, strides_of(dims)[axis]},
                     kJoinedChunk);
}

TensorPtr selected(const TensorPtr& condition, const TensorPtr& if_true, const TensorPtr& if_false) {
  require(condition->dtype == DType::Bool && if_true->dtype == if_false->dtype);
  const auto compute = [=, width = width_of(if_true->dtype)](int64_t first, int64_t count, std::byte* into) {
    const auto flags = read_buffer<uint8_t>(*condition, first, count);
    const auto chosen = read_buffer<std::byte>(*if_true, first, count);
    read_elements(*if_false, first, count, into);
    for (int64_t index = 0; index < count; ++index) {
      if (flags[index] != 0) std::memcpy(into + (index * width), chosen.get() + (index * width), width);
    }
  };
  return make_recipe(if_true->dtype, if_true->dims, {condition, if_true, if_false}, compute);
}

}  // namespace onnxslim
