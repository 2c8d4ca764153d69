#pragma once

#include <array>
#include <optional>
#include <vector>

#include "lib/ir/node.h"

// Reads floating-point arithmetic as formulas, so that a matcher need not care how the operands are ordered or grouped.
// Only values with one use are looked through: the input of a written-out operator has several, so reading stops there.
namespace onnxslim {

inline bool has_one_use(const Value* value) { return value->uses().size() == 1; }

/// The node that makes a value with one use. Null otherwise.
Node* sole_producer(const Value* value);

/// The number in a constant input of one element that leaves the other inputs' shape as it is.
std::optional<double> scalar_operand(const Node& node, size_t index);

/// Whether a constant of this type is `wanted`, as nearly as exporters write it.
bool is_near(double actual, double wanted, DType dtype);

/// The types for which ONNX Runtime's CPU provider runs every composite operator.
inline bool is_float_or_half(const Value* value) {
  return value->dtype() == DType::Float || value->dtype() == DType::Float16;
}

struct Factor {
  Value* value = nullptr;
  double power = 1;
};

struct Product {
  double coefficient = 1;
  std::vector<Factor> factors;

  /// The value, if the product is that value to this power and nothing else.
  Value* sole(double power) const;
  /// Removes a factor of this power, and gives its value or null.
  Value* take(double power);
};

/// The node's result as a product, through Mul, Div, Neg, Reciprocal, Sqrt and Pow.
Product product_of(const Node& node);

/// `slope * x + offset`.
struct Line {
  Value* x = nullptr;
  double slope = 1;
  double offset = 0;
};

/// The same line in terms of what `x` is computed from, if one node with a scalar does that.
std::optional<Line> look_through(const Line& line);

/// Coefficients from the constant term up.
using Cubic = std::array<double, 4>;

/// Whether `value` is this polynomial of `x`.
bool is_polynomial(const Value* value, const Value* x, const Cubic& wanted);

}  // namespace onnxslim
