#include "lib/io/tensor_codec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "lib/io/tags.h"
#include "lib/limits.h"

namespace onnxslim::io {
namespace {

using namespace tag::tensor;

constexpr int64_t kMaxElements = int64_t{1} << 56;
constexpr uint64_t kCompactFrom = 1024;

/// Integers that take less room as the varints that they came as. Writing them raw would grow the file.
class Varints final : public Bytes {
 public:
  Varints(std::string raw, DType of, std::string encoded)
      : Bytes(std::move(raw)), dtype(of), packed(std::move(encoded)) {}
  DType dtype;
  std::string packed;
};

/// The list that holds this type when `raw_data` does not.
wire::Tag typed_field(DType dtype) {
  switch (dtype) {
    case DType::Float:
    case DType::Complex64:
      return kFloats;
    case DType::Double:
    case DType::Complex128:
      return kDoubles;
    case DType::Int64:
      return kInt64s;
    case DType::UInt32:
    case DType::UInt64:
      return kUInt64s;
    default:
      return kInt32s;
  }
}

bool is_stored_as_varints(DType dtype) { return typed_field(dtype) != kFloats && typed_field(dtype) != kDoubles; }
/// Types of under 8 bits have a varint for each packed byte.
size_t bytes_per_varint(DType dtype) { return std::max(bit_width(dtype) / 8, 1); }

struct DataFields {
  std::optional<std::string_view> raw;
  std::vector<std::pair<wire::Tag, std::string_view>> lists;
  std::vector<std::string_view> external_entries;
  bool is_external = false;
};

void check_type(const Tensor& tensor, int64_t number) {
  if (number == 0) throw Error("it has no element type");
  if (tensor.dtype != DType::String && bit_width(tensor.dtype) == 0) {
    throw Error(fmt::format("its element type {} is not one that this version knows", number));
  }
  check_dims(tensor.dims);
}

void check_size(const Tensor& tensor, uint64_t found, uint64_t needed, std::string_view unit = "bytes") {
  if (found == needed) return;
  throw Error(fmt::format("{}{} needs {} {}, but it has {}", name_of(tensor.dtype), tensor.dims, needed, unit, found));
}

uint64_t parse_count(std::string_view key, std::string_view text) {
  uint64_t count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc() || end != text.end()) {
    throw Error(fmt::format("its external data has the {} '{}', which is no count of bytes", key, text));
  }
  return count;
}

StoragePtr external_storage(const Tensor& tensor, const DataFields& data, Source& source) {
  ExternalData where{.size = tensor.byte_size()};
  for (const std::string_view entry : data.external_entries) {
    const std::string_view key = wire::find(entry, tag::entry::kKey).bytes;
    const std::string_view value = wire::find(entry, tag::entry::kValue).bytes;
    if (key == "location") where.location = value;
    if (key == "offset" && !value.empty()) where.offset = parse_count(key, value);
    // ONNX Runtime takes a length of 0 for none.
    if (key == "length" && !value.empty() && value != "0") check_size(tensor, parse_count(key, value), where.size);
  }
  return source.external_data(where);
}

StoragePtr varint_storage(const Tensor& tensor, std::string packed) {
  const size_t width = bytes_per_varint(tensor.dtype);
  const auto count = std::ranges::count_if(packed, [](unsigned char byte) { return byte < 0x80; });
  check_size(tensor, count, tensor.byte_size() / width, "numbers");
  std::string raw(tensor.byte_size(), '\0');
  size_t done = 0;
  for (std::string_view rest = packed; !rest.empty(); done += width) {
    const uint64_t number = wire::take_varint(rest);
    std::memcpy(&raw[done], &number, width);
  }
  if (raw.size() < packed.size() + kCompactFrom) return std::make_shared<Bytes>(std::move(raw));
  return std::make_shared<Varints>(std::move(raw), tensor.dtype, std::move(packed));
}

StoragePtr storage_of(const Tensor& tensor, DataFields& data, Source& source) {
  if (data.is_external) return external_storage(tensor, data, source);
  std::erase_if(data.lists, [&](const auto& list) { return list.first >> 3 != typed_field(tensor.dtype) >> 3; });
  const bool as_varints = is_stored_as_varints(tensor.dtype);
  if (data.raw && data.raw->empty()) data.raw.reset();
  if (!data.raw && !as_varints && data.lists.size() == 1) data.raw = data.lists.front().second;
  if (data.raw) {
    check_size(tensor, data.raw->size(), tensor.byte_size());
    return source.inline_data(*data.raw);
  }
  std::string joined;
  for (const auto& [tag, part] : data.lists) {
    if (as_varints || part.size() < wire::kLazyBytes) {
      joined += part;
    } else {
      joined += read_all(*source.inline_data(part), part.size());
    }
  }
  if (as_varints) return varint_storage(tensor, std::move(joined));
  check_size(tensor, joined.size(), tensor.byte_size());
  return std::make_shared<Bytes>(std::move(joined));
}

}  // namespace

void check_dims(const Ints& dims) {
  if (dims.size() > kMaxRank) {
    throw Error(fmt::format("it has {} dims, more than the limit of {}", dims.size(), kMaxRank));
  }
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || dim > kMaxElements / count) throw Error(fmt::format("its dims {} are impossible", dims));
    count *= std::max<int64_t>(dim, 1);
  }
}

NamedTensor decode_tensor(std::string_view message, Source& source) {
  auto tensor = std::make_shared<Tensor>();
  std::string_view name;
  int64_t type_number = 0;
  DataFields data;
  for (const wire::Field& field : wire::Fields(message)) {
    // clang-format off
    switch (field.tag) {
      case kDims: case kPackedDims: wire::append_varints(field.bytes, tensor->dims); break;
      case kDType: type_number = field.number; break;
      case kName: name = field.bytes; break;
      case kRaw: data.raw = field.bytes; break;
      case kString: tensor->strings.emplace_back(field.bytes); break;
      case kFloat: case kFloats: case kDouble: case kDoubles: case kInt32: case kInt32s: case kInt64: case kInt64s:
      case kUInt64: case kUInt64s: data.lists.emplace_back(field.tag, field.bytes); break;
      case kExternal: data.external_entries.push_back(field.bytes); break;
      case kIsExternal: data.is_external = field.number == 1; break;
      case kSegment: throw Error("it is split into segments, which no runtime reads");
      default: tensor->extra += field.whole;
    }
    // clang-format on
  }
  tensor->dtype = dtype_from_number(type_number);
  check_type(*tensor, type_number);
  if (tensor->dtype == DType::String) {
    check_size(*tensor, tensor->strings.size(), tensor->count(), "strings");
  } else {
    tensor->strings.clear();
    tensor->storage = storage_of(*tensor, data, source);
  }
  return {.name = name, .tensor = std::move(tensor)};
}

void encode_raw(wire::Encoder& out, const TensorPtr& tensor) { out.data(kRaw, tensor); }

void encode_compact(wire::Encoder& out, const TensorPtr& tensor) {
  const auto* varints = dynamic_cast<const Varints*>(tensor->storage.get());
  if (varints == nullptr || varints->dtype != tensor->dtype) return encode_raw(out, tensor);
  out.text(typed_field(tensor->dtype), varints->packed);
}

void encode_typed(wire::Encoder& out, const TensorPtr& tensor) {
  const DType dtype = tensor->dtype;
  if (!is_stored_as_varints(dtype)) return out.data(typed_field(dtype), tensor);
  const std::vector<std::byte> raw = tensor->bytes();
  const size_t width = bytes_per_varint(dtype);
  const size_t sign_shift = is_integer(dtype) && !is_unsigned(dtype) ? 64 - (8 * width) : 0;
  out.message(typed_field(dtype), [&] {
    for (size_t done = 0; done < raw.size(); done += width) {
      int64_t number = 0;
      std::memcpy(&number, &raw[done], width);
      out.put_varint(number << sign_shift >> sign_shift);
    }
  });
}

void encode_external(wire::Encoder& out, const ExternalData& where) {
  const auto entry = [&](std::string_view key, std::string_view value) {
    out.message(kExternal, [&] {
      out.text(tag::entry::kKey, key);
      out.text(tag::entry::kValue, value);
    });
  };
  entry("location", where.location);
  entry("offset", std::to_string(where.offset));
  entry("length", std::to_string(where.size));
  out.number(kIsExternal, 1);
}

void encode_tensor(wire::Encoder& out, const TensorPtr& tensor, std::string_view name, const DataEncoder& encode_data) {
  for (const int64_t dim : tensor->dims) out.number(kDims, dim);
  out.number(kDType, static_cast<int64_t>(tensor->dtype));
  out.text_if_any(kName, name);
  for (const std::string& text : tensor->strings) out.text(kString, text);
  if (tensor->dtype != DType::String) encode_data(out, tensor);
  out.put(tensor->extra);
}

std::string self_contained(std::string_view message, Message kind, Source& source, int depth) {
  wire::Encoder out;
  if (kind == Message::Tensor) {
    const auto [name, tensor] = decode_tensor(message, source);
    encode_tensor(out, tensor, name, encode_compact);
    return out.filled();
  }
  for (const wire::Field& field : wire::Fields(message)) {
    if (const auto nested = nested_message(kind, field.tag)) {
      out.text(field.tag, self_contained(field.bytes, *nested, source, depth_within(kind, *nested, depth)));
    } else {
      out.put(field.whole);
    }
  }
  return out.filled();
}

}  // namespace onnxslim::io
