#pragma once

#include <optional>
#include <vector>

#include "lib/dim/dim.h"
#include "lib/ir/tensor.h"

namespace onnxslim {

/// A factor of two shapes with one count, and its axis in each.
struct CommonFactor {
  Dim size;
  int64_t first = 0;
  int64_t second = 0;
};

/// The factors, none of size 1, that both shapes are made of, in order. Nothing if their axes cut across each other.
std::optional<std::vector<CommonFactor>> common_factors(Shape first, Shape second);

/// What any chain of Transposes and views does to the order of elements: see the source as a tensor of `factors()`,
/// and transpose that by `perm()`. Views change nothing here, so every spelling of one order gives an equal value.
class Reordering {
 public:
  /// Appends a Transpose of a tensor of this shape. False if its axes cut across the factors so far.
  [[nodiscard]] bool transpose(const Shape& shape, const Ints& perm);
  /// Appends another, done to each of `blocks` consecutive blocks.
  [[nodiscard]] bool append(const Reordering& next, Dim blocks = 1);

  /// The fewest that can say it.
  const Shape& factors() const { return factors_; }
  const Ints& perm() const { return perm_; }
  bool keeps_order() const { return perm_.size() <= 1; }
  Reordering inverted() const;
  /// The same order of rows of another length. Nothing if it does not keep rows of length `from` whole.
  std::optional<Reordering> with_rows(Dim from, Dim to) const;

  /// The perm that does it to a source of this shape, if its axes are fine enough. Axes of size 1 go where `result`
  /// has them, if that has as many.
  std::optional<Ints> perm_for(const Shape& source, const Shape& result) const;
  /// The factors, cut further wherever `source` has an axis.
  std::optional<Shape> factors_within(const Shape& source) const;

  bool operator==(const Reordering&) const = default;

 private:
  void simplify();

  Shape factors_;
  Ints perm_;
};

}  // namespace onnxslim
