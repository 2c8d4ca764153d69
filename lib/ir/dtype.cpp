#include "lib/ir/dtype.h"

#include <array>

namespace onnxslim {
namespace {

enum class Family : uint8_t { Other, Float, Signed, Unsigned };

struct Traits {
  std::string_view name;
  int bits = 0;
  Family family = Family::Other;
  int precision = 0;  // Bits of an integer's magnitude that it holds exactly.
};

constexpr auto kTraits = std::to_array<Traits>({
    {"undefined", 0},
    {"float", 32, Family::Float, 24},
    {"uint8", 8, Family::Unsigned, 8},
    {"int8", 8, Family::Signed, 7},
    {"uint16", 16, Family::Unsigned, 16},
    {"int16", 16, Family::Signed, 15},
    {"int32", 32, Family::Signed, 31},
    {"int64", 64, Family::Signed, 63},
    {"string", 0},
    {"bool", 8},
    {"float16", 16, Family::Float, 11},
    {"double", 64, Family::Float, 53},
    {"uint32", 32, Family::Unsigned, 32},
    {"uint64", 64, Family::Unsigned, 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, Family::Float, 8},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
});

const Traits& traits(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return kTraits[index < kTraits.size() ? index : 0];
}

}  // namespace

DType dtype_from_number(int64_t number) {
  return number > 0 && number <= UINT8_MAX ? static_cast<DType>(number) : DType::Undefined;
}

int bit_width(DType dtype) { return traits(dtype).bits; }
std::string_view name_of(DType dtype) { return traits(dtype).name; }
bool is_float(DType dtype) { return traits(dtype).family == Family::Float; }
bool is_unsigned(DType dtype) { return traits(dtype).family == Family::Unsigned; }
bool is_integer(DType dtype) { return traits(dtype).family == Family::Signed || is_unsigned(dtype); }

bool holds_exactly(DType wide, DType narrow) {
  if (!is_numeric(wide) || !is_numeric(narrow)) return false;
  if (wide == narrow || narrow == DType::Bool) return true;
  if (is_float(narrow)) return is_float(wide) && bit_width(wide) > bit_width(narrow);
  if (is_unsigned(wide) && !is_unsigned(narrow)) return false;
  return traits(wide).precision >= traits(narrow).precision;
}

}  // namespace onnxslim
