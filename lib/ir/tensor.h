#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/ir/dtype.h"

namespace onnxslim {

using Ints = std::vector<int64_t>;

/// Where a tensor's bytes come from: memory, a range of a file, or a recipe that computes them on demand.
/// The layout is that of ONNX's `raw_data`.
class Storage {
 public:
  virtual ~Storage() = default;
  /// Fills `into` from byte `offset`. Both are multiples of the element size. Safe to call from several threads.
  virtual void read(uint64_t offset, std::span<std::byte> into) const = 0;
};

/// An immutable constant. Making one reads nothing.
struct Tensor {
  DType dtype = DType::Undefined;
  Ints dims;
  std::shared_ptr<const Storage> storage;  // Null for strings.
  std::vector<std::string> strings;
  std::string extra;  // The TensorProto's other fields, serialized.

  int64_t count() const;
  uint64_t byte_size() const;

  // These read the whole tensor, so they are for small ones. The last two need a numeric type.
  std::vector<std::byte> bytes() const;
  Ints to_ints() const;
  std::vector<double> to_doubles() const;

  /// The number that every element has, if a double holds it exactly. Stops reading at the first that differs.
  std::optional<double> uniform_value() const;
};

using TensorPtr = std::shared_ptr<const Tensor>;

TensorPtr tensor_from_storage(DType dtype, Ints dims, std::shared_ptr<const Storage> storage);
TensorPtr tensor_from_bytes(DType dtype, Ints dims, std::vector<std::byte> bytes);
TensorPtr tensor_from_ints(DType dtype, Ints dims, std::span<const int64_t> values);
TensorPtr tensor_from_doubles(DType dtype, Ints dims, std::span<const double> values);
/// The same elements, shared, under other dims.
TensorPtr reshaped(const Tensor& tensor, Ints dims);

}  // namespace onnxslim
