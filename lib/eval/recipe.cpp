#include "lib/eval/recipe.h"

#include <future>

namespace onnxslim {
namespace {

constexpr uint64_t kEagerBytes = 32 << 10;
constexpr int64_t kMaxSteps = 48;
constexpr uint64_t kMaxSettledBytes = 64 << 20;
constexpr int64_t kMaxCount = int64_t{1} << 48;

class FunctionRecipe final : public Recipe {
 public:
  FunctionRecipe(DType dtype, const Tensors& inputs, Computation computation, int64_t chunk)
      : Recipe(dtype, inputs), computation_(std::move(computation)), chunk_(chunk) {}

 protected:
  void compute(int64_t first, int64_t count, std::byte* into) const override {
    for (int64_t done = 0; done < count; done += chunk_) {
      computation_(first + done, std::min(chunk_, count - done), into + (done * width()));
    }
  }

 private:
  Computation computation_;
  int64_t chunk_;
};

int64_t steps_of(const Tensor& tensor) {
  const auto* recipe = dynamic_cast<const Recipe*>(tensor.storage.get());
  return recipe ? recipe->steps() : 0;
}

}  // namespace

Recipe::Recipe(DType dtype, const Tensors& inputs) : width_(width_of(dtype)) {
  for (const TensorPtr& input : inputs) steps_ += steps_of(*input);
}

void Recipe::read(uint64_t offset, std::span<std::byte> into) const {
  if (!into.empty()) compute(static_cast<int64_t>(offset) / width_, std::ssize(into) / width_, into.data());
}

TensorPtr make_recipe(DType dtype, Ints dims, const Tensors& inputs, Computation compute, int64_t chunk) {
  count_of(dims);
  return tensor_from_storage(dtype, std::move(dims),
                             std::make_shared<FunctionRecipe>(dtype, inputs, std::move(compute), chunk));
}

TensorPtr deferred(DType dtype, Ints dims, const Tensors& inputs, std::function<TensorPtr()> compute) {
  const auto in_memory = [compute = std::move(compute)] {
    const TensorPtr result = compute();
    return tensor_from_bytes(result->dtype, result->dims, result->bytes());
  };
  return make_recipe(
      dtype, std::move(dims), inputs,
      [result = std::async(std::launch::deferred, in_memory).share()](int64_t first, int64_t count, std::byte* into) {
        read_elements(*std::shared_future(result).get(), first, count, into);
      });
}

TensorPtr settled(const TensorPtr& tensor) {
  const int64_t steps = steps_of(*tensor);
  if (steps == 0 || (steps <= kMaxSteps && tensor->byte_size() > kEagerBytes)) return tensor;
  require(tensor->byte_size() <= kMaxSettledBytes);
  return tensor_from_bytes(tensor->dtype, tensor->dims, tensor->bytes());
}

int64_t width_of(DType dtype) {
  const int bits = bit_width(dtype);
  require(bits >= 8);
  return bits / 8;
}

int64_t count_of(std::span<const int64_t> dims) {
  int64_t nonzero = 1;
  for (const int64_t dim : dims) {
    require(dim >= 0 && dim <= kMaxCount / nonzero);
    nonzero *= std::max<int64_t>(dim, 1);
  }
  return std::ranges::contains(dims, 0) ? 0 : nonzero;
}

Ints strides_of(const Ints& dims) {
  Ints strides(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) strides[axis] = count_of(std::span(dims).subspan(axis + 1));
  return strides;
}

void read_elements(const Tensor& tensor, int64_t first, int64_t count, void* into) {
  const int64_t width = width_of(tensor.dtype);
  if (count > 0)
    tensor.storage->read(first * width, {static_cast<std::byte*>(into), static_cast<size_t>(count * width)});
}

}  // namespace onnxslim
