#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "lib/ir/tensor.h"

namespace onnxslim::io {

using StoragePtr = std::shared_ptr<const Storage>;

/// What a tensor's `external_data` says.
struct ExternalData {
  std::string location;
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// Supplies the data of the tensors in a message. This one serves a message that is all in memory.
class Source {
 public:
  virtual ~Source() = default;
  /// For a field of tensor data. Only this may look at `bytes`, as they need not have been read.
  virtual StoragePtr inline_data(std::string_view bytes);
  virtual StoragePtr external_data(const ExternalData& where);
};

/// Bytes in memory.
class Bytes : public Storage {
 public:
  explicit Bytes(std::string bytes) : bytes_(std::move(bytes)) {}
  void read(uint64_t offset, std::span<std::byte> into) const override {
    bytes_.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }

 private:
  std::string bytes_;
};

std::string read_all(const Storage& storage, uint64_t size);

}  // namespace onnxslim::io
