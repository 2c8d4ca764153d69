#include "lib/io/wire.h"

#include <bit>

namespace onnxslim::wire {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in the file");

void append_data(const Tensor& tensor, std::string& to) {
  const size_t start = to.size();
  to.resize(start + tensor.byte_size());
  if (to.size() > start) tensor.storage->read(0, std::as_writable_bytes(std::span(to).subspan(start)));
}

}  // namespace

Field take_field(std::string_view& from) {
  const char* const start = from.begin();
  const uint64_t tag = take_varint(from);
  if (tag < 8 || tag > UINT32_MAX) throw Malformed();
  Field field{.tag = static_cast<Tag>(tag)};
  uint64_t size = 0;
  switch (tag & 7) {
    case varint(0): {
      std::string_view after = from;
      field.number = static_cast<int64_t>(take_varint(after));
      size = from.size() - after.size();
      break;
    }
    case sized(0):
      size = take_varint(from);
      break;
    case fixed32(0):
      size = 4;
      break;
    case fixed64(0):
      size = 8;
      break;
    default:  // Groups, which ONNX has never had.
      throw Malformed();
  }
  if (size > from.size()) throw Malformed(size - from.size());
  field.bytes = {from.begin(), from.begin() + size};
  from.remove_prefix(size);
  field.whole = {start, from.begin()};
  return field;
}

Field find(std::string_view message, Tag tag) {
  Field found;
  for (const Field& field : Fields(message)) {
    if (field.tag == tag) found = field;
  }
  return found;
}

void set_once(std::string_view& slot, const Field& field) {
  if (slot.data() != nullptr) throw Malformed();
  slot = field.bytes;
}

void append_varints(std::string_view packed, Ints& numbers) {
  while (!packed.empty()) numbers.push_back(static_cast<int64_t>(take_varint(packed)));
}

void Encoder::number(Tag tag, int64_t value) {
  put_varint(tag);
  put_varint(value);
}

void Encoder::real(Tag tag, float value) {
  put_varint(tag);
  put({reinterpret_cast<const char*>(&value), sizeof value});
}

void Encoder::text(Tag tag, std::string_view value) {
  number(tag, std::ssize(value));
  put(value);
}

void Encoder::text_if_any(Tag tag, std::string_view value) {
  if (!value.empty()) text(tag, value);
}

void Encoder::data(Tag tag, const TensorPtr& tensor) {
  const uint64_t size = tensor->byte_size();
  number(tag, static_cast<int64_t>(size));
  if (size < kLazyBytes) return append_data(*tensor, bytes_);
  gaps_.push_back({.position = bytes_.size(), .tensor = tensor});
  gap_bytes_ += size;
}

// Most lengths fit the one byte that message() left.
void Encoder::set_length(size_t start, uint64_t length) {
  if (length < 0x80) {
    bytes_[start - 1] = static_cast<char>(length);
    return;
  }
  Encoder prefix;
  prefix.put_varint(length);
  bytes_.replace(start - 1, 1, prefix.bytes_);
  for (auto gap = gaps_.rbegin(); gap != gaps_.rend() && gap->position >= start; ++gap) {
    gap->position += prefix.size() - 1;
  }
}

std::string Encoder::filled() const {
  std::string all;
  all.reserve(size());
  size_t done = 0;
  for (const Gap& gap : gaps_) {
    all.append(bytes_, done, gap.position - done);
    append_data(*gap.tensor, all);
    done = gap.position;
  }
  all.append(bytes_, done);
  return all;
}

}  // namespace onnxslim::wire
