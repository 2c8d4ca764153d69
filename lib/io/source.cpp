#include "lib/io/source.h"

#include "lib/error.h"

namespace onnxslim::io {

StoragePtr Source::inline_data(std::string_view bytes) { return std::make_shared<Bytes>(std::string(bytes)); }

StoragePtr Source::external_data(const ExternalData& where) {
  throw Error("its data is in '" + where.location + "', which a model in memory cannot refer to");
}

std::string read_all(const Storage& storage, uint64_t size) {
  std::string bytes(size, '\0');
  storage.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace onnxslim::io
