#pragma once

#include <cstdint>
#include <string_view>

namespace onnxslim {

/// Element types, numbered as in onnx.proto. Types newer than these keep their number.
enum class DType : uint8_t {
  Undefined,
  Float,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Double,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
};

/// The type with this number in an attribute or a file.
DType dtype_from_number(int64_t number);
/// 0 for strings and for types that we do not know.
int bit_width(DType dtype);
/// As ONNX's text format spells it.
std::string_view name_of(DType dtype);

/// float16, bfloat16, float or double.
bool is_float(DType dtype);
/// A signed or unsigned integer of 8 to 64 bits.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);
/// Whether Tensor can turn its elements into numbers: the two kinds above, and bool.
inline bool is_numeric(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool; }
/// Whether every value of `narrow` is also a value of `wide`.
bool holds_exactly(DType wide, DType narrow);

/// Calls `visitor.operator()<T>()` with the C++ type of a numeric dtype.
template <typename Visitor>
decltype(auto) visit_numeric(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::Float16:
      return visitor.template operator()<_Float16>();
    case DType::BFloat16:
      return visitor.template operator()<__bf16>();
    case DType::Float:
      return visitor.template operator()<float>();
    case DType::Double:
      return visitor.template operator()<double>();
    case DType::Int8:
      return visitor.template operator()<int8_t>();
    case DType::Int16:
      return visitor.template operator()<int16_t>();
    case DType::Int32:
      return visitor.template operator()<int32_t>();
    case DType::Int64:
      return visitor.template operator()<int64_t>();
    case DType::UInt16:
      return visitor.template operator()<uint16_t>();
    case DType::UInt32:
      return visitor.template operator()<uint32_t>();
    case DType::UInt64:
      return visitor.template operator()<uint64_t>();
    default:  // uint8, and bool, whose stored byte may be any number.
      return visitor.template operator()<uint8_t>();
  }
}

}  // namespace onnxslim
