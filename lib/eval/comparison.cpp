#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/eval/runtime.h"

namespace onnxslim {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string describe(const RuntimeValue& value) {
  if (value.tensor) return to_string(Type::tensor(value.tensor->dtype, to_shape(value.tensor->dims)));
  if (value.kind == TypeKind::Sequence) return fmt::format("a sequence of {}", value.items.size());
  return value.kind == TypeKind::Map ? "a map" : "empty";
}

double distance(double expected, double actual) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  return std::isfinite(expected) && std::isfinite(actual) ? std::abs(expected - actual) : kInfinity;
}

// Unsigned, as the difference of two int64 may not fit one.
double distance(int64_t expected, int64_t actual) {
  const auto [low, high] = std::minmax(expected, actual);
  return static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
}

template <typename Number>
Comparison compare_numbers(const std::vector<Number>& expected, const std::vector<Number>& actual,
                           const Tolerance& tolerance) {
  Comparison result;
  double worst = 0;
  size_t where = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double error = distance(expected[index], actual[index]);
    result.largest_error = std::max(result.largest_error, error);
    const double allowed = tolerance.absolute + (tolerance.relative * std::abs(static_cast<double>(expected[index])));
    if (error > worst && (error == kInfinity || error > allowed)) {
      worst = error;
      where = index;
    }
  }
  if (worst > 0) result.mismatch = fmt::format("element {} is {}, not {}", where, actual[where], expected[where]);
  return result;
}

}  // namespace

Comparison compare(const RuntimeValue& expected, const RuntimeValue& actual, const Tolerance& tolerance) {
  if (describe(expected) != describe(actual)) {
    return {fmt::format("it is {}, not {}", describe(actual), describe(expected)), kInfinity};
  }
  if (!expected.tensor) {
    Comparison result;
    for (size_t index = 0; index < expected.items.size(); ++index) {
      const Comparison item = compare(expected.items[index], actual.items[index], tolerance);
      result.largest_error = std::max(result.largest_error, item.largest_error);
      if (result.agrees() && !item.agrees()) result.mismatch = fmt::format("in item {}, {}", index, item.mismatch);
    }
    return result;
  }
  const Tensor& wanted = *expected.tensor;
  const Tensor& got = *actual.tensor;
  if (is_float(wanted.dtype)) return compare_numbers(wanted.to_doubles(), got.to_doubles(), tolerance);
  if (is_numeric(wanted.dtype)) return compare_numbers(wanted.to_ints(), got.to_ints(), {0, 0});
  const bool same = wanted.dtype == DType::String ? wanted.strings == got.strings : wanted.bytes() == got.bytes();
  return same ? Comparison{} : Comparison{"the elements differ", kInfinity};
}

}  // namespace onnxslim
