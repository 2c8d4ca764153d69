#include "lib/dim/interval.h"

#include <algorithm>

namespace onnxslim {
namespace {

using Wide = __int128;

// So far out that no finite bound added to it or divided into it brings it back into int64.
constexpr Wide kInfinity = Wide{1} << 126;

struct WideInterval {
  Wide low;
  Wide high;
};

WideInterval widen(Interval a, Wide infinity = kInfinity) {
  return {.low = a.low == Interval::kMin ? -infinity : a.low, .high = a.high == Interval::kMax ? infinity : a.high};
}

Interval saturate(Wide low, Wide high) {
  return {.low = static_cast<int64_t>(std::clamp<Wide>(low, Interval::kMin, Interval::kMax - 1)),
          .high = static_cast<int64_t>(std::clamp<Wide>(high, Interval::kMin + 1, Interval::kMax))};
}

Interval multiply(WideInterval a, WideInterval b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return saturate(low, high);
}

Wide floor_quotient(Wide a, Wide positive) { return (a / positive) - (a % positive < 0 ? 1 : 0); }

// Products need a smaller infinity, which any nonzero factor still keeps out of int64.
constexpr Wide kProductInfinity = Wide{1} << 63;

}  // namespace

Interval operator+(Interval a, Interval b) {
  const WideInterval left = widen(a, kInfinity / 2);
  const WideInterval right = widen(b, kInfinity / 2);
  return saturate(left.low + right.low, left.high + right.high);
}

Interval operator*(Interval a, Interval b) { return multiply(widen(a, kProductInfinity), widen(b, kProductInfinity)); }
Interval scaled(Interval a, int64_t factor) { return multiply(widen(a, kProductInfinity), {factor, factor}); }
Interval shifted(Interval a, int64_t offset) { return saturate(widen(a).low + offset, widen(a).high + offset); }

Interval unscaled(Interval a, int64_t factor) {
  const WideInterval wide = widen(a);
  const WideInterval oriented = factor > 0 ? wide : WideInterval{.low = -wide.high, .high = -wide.low};
  const Wide size = factor > 0 ? factor : -Wide{factor};
  return saturate(-floor_quotient(-oriented.low, size), floor_quotient(oriented.high, size));
}

Interval floor_divided(Interval a, int64_t divisor) {
  return saturate(floor_quotient(widen(a).low, divisor), floor_quotient(widen(a).high, divisor));
}

Interval intersection(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace onnxslim
