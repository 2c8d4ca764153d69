#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnxslim {

struct Polynomial;

/// Inclusive bounds. The extremes of int64 stand for "unbounded".
struct Interval {
  static constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  int64_t low = kMin;
  int64_t high = kMax;
  bool operator==(const Interval&) const = default;
};

/// A symbolic integer in canonical form: a constant, an interned polynomial plus a constant, or unknown.
/// Unknown spreads like NaN and equals nothing. Overflow, division by zero and huge expressions give unknown.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t constant) : offset_(constant), known_(true) {}
  Dim(const Polynomial* polynomial, int64_t offset) : polynomial_(polynomial), offset_(offset), known_(true) {}

  bool known() const { return known_; }
  bool is_constant() const { return known_ && polynomial_ == nullptr; }
  bool is_symbolic() const { return polynomial_ != nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(offset_) : std::nullopt; }
  const Polynomial* polynomial() const { return polynomial_; }
  /// The constant term: the whole value, if the dim is a constant.
  int64_t offset() const { return offset_; }
  /// What the facts in force allow.
  Interval range() const;

  /// Proved equal. `!=` only says "not proved equal": see provably_different.
  friend bool operator==(Dim a, Dim b) {
    return a.known_ && b.known_ && a.polynomial_ == b.polynomial_ && a.offset_ == b.offset_;
  }

 private:
  const Polynomial* polynomial_ = nullptr;
  int64_t offset_ = 0;
  bool known_ = false;
};

struct DimHash {
  size_t operator()(Dim dim) const;
  size_t operator()(std::span<const Dim> dims) const;
};

using Shape = std::vector<Dim>;

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator-(Dim a);
Dim product(std::span<const Dim> dims);

/// `a / b` where the polynomials divide without remainder, else unknown.
Dim exact_div(Dim a, Dim b);
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
/// Rounds toward zero, as ONNX's Div does.
Dim trunc_div(Dim a, Dim b);
/// Has the sign of the divisor, as ONNX's Mod does without `fmod`.
Dim floor_mod(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
/// The size that two compatible sizes broadcast to. Not `max`: 1 with 0 gives 0.
Dim broadcast(Dim a, Dim b);
/// `size`, or `fallback` when it is 0: what a Reshape makes of a computed target entry.
Dim nonzero_or(Dim size, Dim fallback);
/// One of two sizes, where the spec and a runtime disagree. It can be read from a tensor but never computed.
Dim either(Dim a, Dim b);

bool provably_le(Dim a, Dim b);
bool provably_lt(Dim a, Dim b);
bool provably_different(Dim a, Dim b);
inline bool provably_positive(Dim a) { return provably_le(1, a); }
inline bool provably_nonnegative(Dim a) { return provably_le(0, a); }

/// The numbers, if every dim is a constant.
std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims);
Shape to_shape(std::span<const int64_t> numbers);

std::string to_string(Dim dim);
std::string to_string(std::span<const Dim> dims);

}  // namespace onnxslim
