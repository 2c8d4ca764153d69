#include "lib/io/npy.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "lib/error.h"
#include "lib/io/descriptor.h"
#include "lib/limits.h"

namespace onnxslim {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr auto kTypeCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"f2", DType::Float16},
    {"f4", DType::Float},
    {"f8", DType::Double},
});

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) throw Error("it is truncated");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view take_header(std::string_view& bytes) {
  if (bytes.starts_with("PK")) throw Error("it is an .npz archive; save one array with numpy.save");
  if (!bytes.starts_with(kMagic)) throw Error("it is not in NumPy's .npy format");
  const bool is_version_1 = take(bytes, kMagic.size() + 2)[kMagic.size()] == 1;
  const std::string_view length_bytes = take(bytes, is_version_1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(bytes, length);
}

// The header is a Python dict. Gives the text from the start of a key's value to the end.
std::string_view from_value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) throw Error("its header has no '" + std::string(key) + "'");
  return header.substr(start);
}

Ints parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) throw Error("its shape is malformed");
  Ints dims;
  // Python 2 wrote an L after each size.
  for (size_t at = 1; (at = text.find_first_not_of(" ,L", at)) < end;) {
    int64_t size = 0;
    const auto [next, failure] = std::from_chars(&text[at], &text[end], size);
    if (failure != std::errc() || size < 0 || dims.size() == kMaxRank) throw Error("its shape is malformed");
    dims.push_back(size);
    at = next - text.data();
  }
  return dims;
}

// Where element `index`, counted in row-major order, lies in column-major order.
size_t column_major_place(size_t index, const Ints& dims) {
  size_t place = 0;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) place = (place * dims[axis]) + (index % dims[axis]);
  return place;
}

}  // namespace

TensorPtr parse_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  std::string_view code = from_value_of(header, "descr").substr(1);
  code = code.substr(0, code.find_first_of("'\""));
  const auto* const type = std::ranges::find_if(
      kTypeCodes, [&](const auto& entry) { return code.size() == 3 && code.ends_with(entry.first); });
  if (type == kTypeCodes.end()) throw Error("its elements are not plain numbers or booleans");
  const bool is_column_major = from_value_of(header, "fortran_order").starts_with("True");
  const Ints dims = parse_shape(from_value_of(header, "shape"));

  const size_t width = bit_width(type->second) / 8;
  size_t size = width;
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(size, dim, &size)) throw Error("its shape is too large");
  }
  const std::string_view data = take(bytes, size);
  std::vector<std::byte> elements(size);
  for (size_t index = 0; index < size / width; ++index) {
    std::byte* element = &elements[index * width];
    std::memcpy(element, &data[(is_column_major ? column_major_place(index, dims) : index) * width], width);
    if (code.front() == '>') std::reverse(element, element + width);
  }
  return tensor_from_bytes(type->second, dims, std::move(elements));
}

TensorPtr read_npy(const std::string& path) {
  try {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw Error(system_reason());
    std::string bytes;
    std::array<char, 1 << 16> chunk{};
    while (const ssize_t count = read(file.get(), chunk.data(), chunk.size())) {
      if (count < 0) throw Error(system_reason());
      bytes.append(chunk.data(), count);
    }
    return parse_npy(bytes);
  } catch (const Error& error) {
    throw Error("cannot read '" + path + "': " + error.what());
  }
}

}  // namespace onnxslim
