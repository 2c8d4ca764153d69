#include "lib/ir/tensor.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <type_traits>

namespace onnxslim {
namespace {

class MemoryStorage final : public Storage {
 public:
  explicit MemoryStorage(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}
  void read(uint64_t offset, std::span<std::byte> into) const override {
    std::ranges::copy(std::span(bytes_).subspan(offset, into.size()), into.begin());
  }

 private:
  std::vector<std::byte> bytes_;
};

// A plain cast from a float to an integer is undefined for NaN and out of range.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    constexpr double kLimit = 0x1p63 - 1024;
    const auto wide = static_cast<double>(value);
    return static_cast<To>(std::isnan(wide) ? 0 : static_cast<int64_t>(std::clamp(wide, -kLimit, kLimit)));
  } else {
    return static_cast<To>(value);
  }
}

template <typename Number>
std::vector<Number> read_numbers(const Tensor& tensor, int64_t first, int64_t count) {
  std::vector<Number> numbers(count);
  visit_numeric(tensor.dtype, [&]<typename T>() {
    std::vector<T> stored(count);
    tensor.storage->read(first * sizeof(T), std::as_writable_bytes(std::span(stored)));
    std::ranges::transform(stored, numbers.begin(), convert<Number, T>);
  });
  if (tensor.dtype == DType::Bool) {
    for (Number& number : numbers) number = number == 0 ? 0 : 1;
  }
  return numbers;
}

template <typename Number>
TensorPtr from_numbers(DType dtype, Ints dims, std::span<const Number> numbers) {
  return visit_numeric(dtype, [&]<typename T>() {
    std::vector<T> stored(numbers.size());
    std::ranges::transform(numbers, stored.begin(), [&](Number number) {
      return dtype == DType::Bool ? static_cast<T>(number == 0 ? 0 : 1) : convert<T>(number);
    });
    const auto bytes = std::as_bytes(std::span(stored));
    return tensor_from_bytes(dtype, std::move(dims), {bytes.begin(), bytes.end()});
  });
}

}  // namespace

int64_t Tensor::count() const {
  // Unsigned, since the dims before a 0 may multiply past int64.
  return static_cast<int64_t>(std::accumulate(dims.begin(), dims.end(), uint64_t{1}, std::multiplies<>()));
}

uint64_t Tensor::byte_size() const {
  uint64_t size = ((static_cast<uint64_t>(count()) * bit_width(dtype)) + 7) / 8;
  for (const std::string& text : strings) size += text.size();
  return size;
}

std::vector<std::byte> Tensor::bytes() const {
  std::vector<std::byte> all(byte_size());
  storage->read(0, all);
  return all;
}

Ints Tensor::to_ints() const { return read_numbers<int64_t>(*this, 0, count()); }
std::vector<double> Tensor::to_doubles() const { return read_numbers<double>(*this, 0, count()); }

std::optional<double> Tensor::uniform_value() const {
  const int64_t total = count();
  if (!is_numeric(dtype) || total == 0) return std::nullopt;
  std::optional<double> value;
  for (int64_t done = 0, chunk = 16; done < total; done += chunk, chunk = std::min<int64_t>(chunk * 4, 1 << 14)) {
    for (const double number : read_numbers<double>(*this, done, std::min(chunk, total - done))) {
      if (number != value.value_or(number)) return std::nullopt;
      value = number;
    }
  }
  return is_integer(dtype) && std::abs(*value) >= 0x1p53 ? std::nullopt : value;
}

TensorPtr tensor_from_storage(DType dtype, Ints dims, std::shared_ptr<const Storage> storage) {
  return std::make_shared<const Tensor>(Tensor{.dtype = dtype, .dims = std::move(dims), .storage = std::move(storage)});
}

TensorPtr tensor_from_bytes(DType dtype, Ints dims, std::vector<std::byte> bytes) {
  return tensor_from_storage(dtype, std::move(dims), std::make_shared<MemoryStorage>(std::move(bytes)));
}

TensorPtr tensor_from_ints(DType dtype, Ints dims, std::span<const int64_t> values) {
  return from_numbers(dtype, std::move(dims), values);
}

TensorPtr tensor_from_doubles(DType dtype, Ints dims, std::span<const double> values) {
  return from_numbers(dtype, std::move(dims), values);
}

TensorPtr reshaped(const Tensor& tensor, Ints dims) {
  return std::make_shared<const Tensor>(
      Tensor{.dtype = tensor.dtype, .dims = std::move(dims), .storage = tensor.storage, .strings = tensor.strings});
}

}  // namespace onnxslim
