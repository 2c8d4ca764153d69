#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "lib/eval/arrays.h"

namespace onnxslim {
namespace {

using Converter = void (*)(const void* from, void* to, int64_t count);

template <typename From, typename To>
void convert(const void* __restrict from, void* __restrict to, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    static_cast<To*>(to)[index] = static_cast<To>(static_cast<const From*>(from)[index]);
  }
}

template <typename From, typename To>
void test_nonzero(const void* __restrict from, void* __restrict to, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    static_cast<To*>(to)[index] = static_cast<const From*>(from)[index] == 0 ? 0 : 1;
  }
}

#ifdef __x86_64__
// Without F16C each half-precision conversion is a library call.
[[gnu::target("avx,f16c")]] void widen_halves(const void* from, void* to, int64_t count) {
  const auto* halves = static_cast<const _Float16*>(from);
  auto* floats = static_cast<float*>(to);
  for (; count >= 8; count -= 8, halves += 8, floats += 8) {
    _mm256_storeu_ps(floats, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves))));
  }
  convert<_Float16, float>(halves, floats, count);
}

[[gnu::target("avx,f16c")]] void narrow_floats(const void* from, void* to, int64_t count) {
  const auto* floats = static_cast<const float*>(from);
  auto* halves = static_cast<_Float16*>(to);
  for (; count >= 8; count -= 8, halves += 8, floats += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves),
                     _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT));
  }
  convert<float, _Float16>(floats, halves, count);
}
#endif

/// One of the two types is a working type: the other's own, if it is `to`.
Converter converter(DType from, DType to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx") && __builtin_cpu_supports("f16c")) {
    if (from == DType::Float16) return widen_halves;
    if (from == DType::Float && to == DType::Float16) return narrow_floats;
  }
#endif
  if (from == DType::Bool) return test_nonzero<uint8_t, int64_t>;
  if (from != working_type(from)) {
    return visit_numeric(from, []<typename T>() -> Converter {
      return convert<T, std::conditional_t<std::is_integral_v<T>, int64_t, float>>;
    });
  }
  return visit_working(from, [&]<typename From>() -> Converter {
    if (to == DType::Bool) return test_nonzero<From, uint8_t>;
    return visit_numeric(to, []<typename To>() -> Converter { return convert<From, To>; });
  });
}

TensorPtr converted_once(const TensorPtr& tensor, DType to) {
  if (tensor->dtype == to) return tensor;
  const auto compute = [tensor, function = converter(tensor->dtype, to)](int64_t first, int64_t count,
                                                                         std::byte* into) {
    function(read_buffer<std::byte>(*tensor, first, count).get(), into, count);
  };
  return make_recipe(to, tensor->dims, {tensor}, compute);
}

}  // namespace

DType working_type(DType dtype) {
  require(is_numeric(dtype));
  if (!is_float(dtype)) return DType::Int64;
  return dtype == DType::Double ? DType::Double : DType::Float;
}

TensorPtr converted(const TensorPtr& tensor, DType to) {
  if (tensor->dtype == to) return tensor;
  // The upper half of uint64 is negative as an int64, which only wrapping conversions can ignore.
  require(is_numeric(to) && (tensor->dtype != DType::UInt64 || !is_float(to)));
  return converted_once(converted_once(tensor, working_type(tensor->dtype)), to);
}

}  // namespace onnxslim
