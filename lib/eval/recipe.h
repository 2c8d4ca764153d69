#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lib/ir/tensor.h"

// What the kernels of evaluate() are built from.
namespace onnxslim {

/// A kernel gives up: the node would fail at run time, or it is one for ONNX Runtime.
class NotEvaluable : public std::exception {};

inline void require(bool condition) {
  if (!condition) throw NotEvaluable();
}

/// Elements that a recipe computes at a time: few enough to stay in the processor's cache.
inline constexpr int64_t kChunk = 1 << 14;
/// Reading this many bytes too many costs about as much as one more read.
inline constexpr int64_t kReadCost = 4096;

using Tensors = std::vector<TensorPtr>;

/// A storage that computes its elements from other tensors whenever it is read.
class Recipe : public Storage {
 public:
  Recipe(DType dtype, const Tensors& inputs);
  void read(uint64_t offset, std::span<std::byte> into) const final;
  /// Recipes that one read passes through, with repeats.
  int64_t steps() const { return steps_; }

 protected:
  virtual void compute(int64_t first, int64_t count, std::byte* into) const = 0;
  int64_t width() const { return width_; }

 private:
  int64_t width_;
  int64_t steps_ = 1;
};

using Computation = std::function<void(int64_t first, int64_t count, std::byte* into)>;

/// `compute` is asked for at most `chunk` elements at a time, and reads only `inputs`.
TensorPtr make_recipe(DType dtype, Ints dims, const Tensors& inputs, Computation compute, int64_t chunk = kChunk);

/// A recipe for what cannot be computed piecemeal. The first read runs `compute`, which must not fail, and its result
/// is kept. So a result that the size rule turns down costs nothing.
TensorPtr deferred(DType dtype, Ints dims, const Tensors& inputs, std::function<TensorPtr()> compute);

/// The tensor as it is, or computed now if it is small or its recipe has grown long.
TensorPtr settled(const TensorPtr& tensor);

/// Bytes in one element, for the types that have whole ones.
int64_t width_of(DType dtype);
/// Refuses a count so large that offsets could overflow.
int64_t count_of(std::span<const int64_t> dims);
/// Row-major, in elements.
Ints strides_of(const Ints& dims);

void read_elements(const Tensor& tensor, int64_t first, int64_t count, void* into);

template <typename T>
std::unique_ptr<T[]> read_buffer(const Tensor& tensor, int64_t first, int64_t count) {            // NOLINT(*-c-arrays)
  auto buffer = std::make_unique_for_overwrite<T[]>(count * width_of(tensor.dtype) / sizeof(T));  // NOLINT(*-c-arrays)
  read_elements(tensor, first, count, buffer.get());
  return buffer;
}

/// Visits `count` elements from `first` in order. `T` is the tensor's own type.
template <typename T, typename Visit>
void for_each_element(const Tensor& tensor, int64_t first, int64_t count, Visit visit) {
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    const auto chunk = read_buffer<T>(tensor, first + done, size);
    for (const T element : std::span(chunk.get(), size)) visit(element);
  }
}

}  // namespace onnxslim
