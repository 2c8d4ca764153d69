#pragma once

#include <optional>
#include <vector>

#include "patterns/patch.h"

namespace onnxslim {

inline constexpr int64_t kMostChannels = 1 << 16;

using Numbers = std::vector<double>;

/// `x * scale + shift`, with a number for each place along one axis of x, or one for all of x.
struct Affine {
  static constexpr int64_t kUniform = -1;
  int64_t axis = kUniform;
  Numbers scale{1};
  Numbers shift{0};

  static Affine scaling(double factor) { return {.scale = {factor}}; }
  bool is_uniform() const { return axis == kUniform; }
  bool is_along(int64_t wanted) const { return is_uniform() || axis == wanted; }
  bool scales() const;
  bool shifts() const;
  Affine without_shift() const { return {axis, scale, Numbers(scale.size())}; }
  Affine without_scale() const { return {axis, Numbers(scale.size(), 1), shift}; }
  /// The same map with `size` numbers along `wanted`, which it is_along().
  Affine spread(int64_t wanted, int64_t size) const;
};

double largest_magnitude(const Numbers& numbers);

/// Whether `(x + a) + b` may become `x + (a + b)`, given the largest magnitudes in a and b. Not where b is an epsilon
/// that the sum would lose, as in `1 - x + 1e-8`, nor where a is so large that adding it is a way to round.
bool can_be_summed(double first, double second);

/// The computed input of a floating-point node that only scales and shifts it by constants, or null. Reads no constant.
Value* affine_input(const Node& node);

/// Nodes that scale and shift, each the only reader of the one before, as one map.
struct AffineChain {
  Value* input = nullptr;
  Value* output = nullptr;
  Affine map;
  int64_t length = 0;
};

/// The longest chain that starts, or ends, with this node and takes no node out of an idiom.
std::optional<AffineChain> chain_from(Node& first, const Options& options);
std::optional<AffineChain> chain_to(Node& last, const Options& options);

/// Whether the result is soon rounded or compared, or is small enough to be a size: there the last bit counts.
bool must_stay_exact(const Value* result);

/// A constant that broadcasts against a tensor of `rank`, with the map applied, as a recipe. Half precision is
/// computed in float and rounded once. Null if the result might overflow or fade.
Value* mapped_constant(Patch& patch, Value* constant, const Affine& map, int64_t rank);

/// A Conv's or ConvTranspose's weight with the channels on its second axis, which holds one group's, scaled.
Value* scaled_within_groups(Patch& patch, Value* weight, const Numbers& factors, int64_t groups);

/// The Mul and the Add that the map needs. Null if the element type cannot hold its numbers.
Value* apply(Patch& patch, Value* x, const Affine& map, DType dtype, int64_t rank);

/// The type in which constants of `dtype` are combined.
inline DType wide_type(DType dtype) { return dtype == DType::Double ? dtype : DType::Float; }

/// A constant of wide_type(dtype), rounded to `dtype`. Null if it would overflow or fade.
Value* narrowed(Patch& patch, Value* wide, DType dtype);

}  // namespace onnxslim
