#include "lib/eval/equality.h"

#include <algorithm>
#include <string>

#include "lib/ir/node.h"

namespace onnxslim {
namespace {

constexpr uint64_t kSampleBytes = 64;
constexpr uint64_t kChunkBytes = 64 << 10;

/// Up to `size` bytes from `offset`. Both are multiples of any element's size.
std::string read_bytes(const Tensor& tensor, uint64_t offset, uint64_t size) {
  std::string bytes(tensor.storage ? std::min(size, tensor.byte_size() - offset) : 0, '\0');
  if (!bytes.empty()) tensor.storage->read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

size_t mix_text(size_t seed, const std::string& text) { return mix_hash(seed, std::hash<std::string>()(text)); }

}  // namespace

size_t hash_of_type(const Tensor& tensor) {
  return std::ranges::fold_left(tensor.dims, mix_hash(0, static_cast<size_t>(tensor.dtype)), mix_hash);
}

size_t hash_of_sample(const Tensor& tensor) {
  const uint64_t middle = tensor.byte_size() / kSampleBytes / 2 * kSampleBytes;
  return mix_text(hash_of_type(tensor), read_bytes(tensor, middle, kSampleBytes));
}

size_t hash_of_all(const Tensor& tensor) {
  size_t hash = std::ranges::fold_left(tensor.strings, hash_of_type(tensor), mix_text);
  for (uint64_t offset = 0; tensor.storage && offset < tensor.byte_size(); offset += kChunkBytes) {
    hash = mix_text(hash, read_bytes(tensor, offset, kChunkBytes));
  }
  return hash;
}

bool are_identical(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || a.dims != b.dims || a.strings != b.strings) return false;
  if (a.storage == b.storage) return true;
  if (bit_width(a.dtype) == 0) return a.dtype == DType::String;  // Of a newer type we do not know the size.
  for (uint64_t offset = 0; offset < a.byte_size(); offset += kChunkBytes) {
    if (read_bytes(a, offset, kChunkBytes) != read_bytes(b, offset, kChunkBytes)) return false;
  }
  return true;
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.value.index() != b.value.index()) return false;
  if (const auto* tensor = std::get_if<TensorPtr>(&a.value))
    return are_identical(**tensor, *std::get<TensorPtr>(b.value));
  return a.value == b.value;
}

}  // namespace onnxslim
