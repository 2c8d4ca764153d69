#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "lib/error.h"
#include "lib/ir/tensor.h"

// Protobuf's wire format. Its own parser copies every weight and stops at 2 GiB, so files are read and written here.
namespace onnxslim::wire {

/// A field's number and wire type. As in protobuf, a known number with another type is an unknown field.
using Tag = uint32_t;
constexpr Tag varint(uint32_t number) { return number << 3; }
constexpr Tag sized(uint32_t number) { return (number << 3) | 2; }
constexpr Tag fixed32(uint32_t number) { return (number << 3) | 5; }
constexpr Tag fixed64(uint32_t number) { return (number << 3) | 1; }

/// The bytes are no protobuf message.
class Malformed : public Error {
 public:
  explicit Malformed(uint64_t missing = 0) : Error("not a valid protobuf message"), missing_bytes(missing) {}
  uint64_t missing_bytes;  // How far a field reaches past the end.
};

struct Field {
  Tag tag = 0;
  int64_t number = 0;      // Of a varint.
  std::string_view bytes;  // Without tag and length, so a list of numbers is these joined, whether packed or not.
  std::string_view whole;
};

inline uint64_t take_varint(std::string_view& from) {
  uint64_t value = 0;
  for (size_t index = 0; index < from.size() && index < 10; ++index) {
    const auto byte = static_cast<uint8_t>(from[index]);
    value |= uint64_t{byte & 0x7fU} << (7 * index);
    if (byte >= 0x80) continue;
    from.remove_prefix(index + 1);
    return value;
  }
  throw Malformed(from.size() < 10 ? 1 : 0);
}

/// The most bytes that take_field looks at.
inline constexpr size_t kMaxHeader = 20;
Field take_field(std::string_view& from);

/// The fields of a message, for a range-based loop.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) { ++*this; }
  Fields begin() const { return *this; }
  std::default_sentinel_t end() const { return {}; }
  const Field& operator*() const { return field_; }
  void operator++() { field_ = rest_.empty() ? Field{} : take_field(rest_); }
  bool operator==(std::default_sentinel_t) const { return field_.tag == 0; }

 private:
  std::string_view rest_;
  Field field_;
};

/// The last field with this tag, which is the one that counts; an empty one if there is none.
Field find(std::string_view message, Tag tag);
/// Notes a message that may occur once. Protobuf would merge two, which no exporter relies on.
void set_once(std::string_view& slot, const Field& field);
void append_varints(std::string_view packed, Ints& numbers);

/// A weight that belongs before byte `position` of an Encoder's bytes.
struct Gap {
  size_t position = 0;
  TensorPtr tensor;
};

/// Writes a message, with gaps for the weights.
class Encoder {
 public:
  void put_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }
  void put(std::string_view encoded) { bytes_ += encoded; }

  void number(Tag tag, int64_t value);
  void real(Tag tag, float value);
  void text(Tag tag, std::string_view value);
  void text_if_any(Tag tag, std::string_view value);
  /// Leaves a gap, unless the tensor is small.
  void data(Tag tag, const TensorPtr& tensor);

  template <typename Body>
  void message(Tag tag, Body body) {
    put_varint(tag);
    bytes_ += '\0';
    const size_t start = bytes_.size();
    const uint64_t size_before = size();
    body();
    set_length(start, size() - size_before);
  }

  uint64_t size() const { return bytes_.size() + gap_bytes_; }
  std::string_view bytes() const { return bytes_; }
  const std::vector<Gap>& gaps() const { return gaps_; }
  /// With the weights read into their gaps.
  std::string filled() const;

 private:
  void set_length(size_t start, uint64_t length);

  std::string bytes_;
  std::vector<Gap> gaps_;
  uint64_t gap_bytes_ = 0;
};

/// Tensors from this size on stay in their file until they are written.
inline constexpr uint64_t kLazyBytes = 4096;

}  // namespace onnxslim::wire
