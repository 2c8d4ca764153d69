#include "patterns/fusion/algebra.h"

#include <algorithm>
#include <cmath>

#include "lib/ops/parameters.h"

namespace onnxslim {
namespace {

// Deep enough for any composite, and it keeps a long chain from being read once for each of its nodes.
constexpr int kMaxDepth = 5;

bool is_counting_number(double power) { return power >= 1 && power == std::floor(power); }

void add_factor(Product& product, Value* value, double power) {
  // Only whole positive powers combine: `x / x` and `Sqrt(x) * Sqrt(x)` may be NaN.
  for (Factor& factor : product.factors) {
    if (factor.value == value && is_counting_number(factor.power) && is_counting_number(power)) {
      factor.power += power;
      return;
    }
  }
  product.factors.push_back({value, power});
}

void multiply_by_result(Product& product, const Node& node, double sign, int depth);

void multiply_by_input(Product& product, const Node& node, size_t index, double sign, int depth) {
  const Node* producer = sole_producer(node.input(index));
  if (const auto number = scalar_operand(node, index)) {
    product.coefficient *= std::pow(*number, sign);
  } else if (producer && depth < kMaxDepth) {
    multiply_by_result(product, *producer, sign, depth + 1);
  } else {
    add_factor(product, node.input(index), sign);
  }
}

void multiply_by_result(Product& product, const Node& node, double sign, int depth) {
  if (node.op == Op::Mul || node.op == Op::Div) {
    multiply_by_input(product, node, 0, sign, depth);
    multiply_by_input(product, node, 1, node.op == Op::Mul ? sign : -sign, depth);
  } else if (node.op == Op::Reciprocal) {
    multiply_by_input(product, node, 0, -sign, depth);
  } else if (node.op == Op::Neg) {
    product.coefficient = -product.coefficient;
    multiply_by_input(product, node, 0, sign, depth);
  } else if (node.op == Op::Sqrt) {
    add_factor(product, node.input(0), sign / 2);
  } else if (const auto power = node.op == Op::Pow ? scalar_operand(node, 1) : std::nullopt) {
    add_factor(product, node.input(0), sign * *power);
  } else {
    add_factor(product, node.output(), sign);
  }
}

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> polynomial_of(const Value* value, const Value* x, int depth) {
  if (value == x) return Cubic{0, 1};
  const Node* node = sole_producer(value);
  if (!node || depth > kMaxDepth || info_of(node->op).kind != OpKind::Broadcasting || node->inputs().size() != 2) {
    return std::nullopt;
  }
  const auto operand = [&](size_t index) -> std::optional<Cubic> {
    if (const auto number = scalar_operand(*node, index)) return Cubic{*number};
    return polynomial_of(node->input(index), x, depth + 1);
  };
  auto a = operand(0);
  const auto b = a ? operand(1) : std::nullopt;
  if (!b) return std::nullopt;
  switch (node->op) {
    case Op::Add:
    case Op::Sum:
      std::ranges::transform(*a, *b, a->begin(), std::plus());
      return a;
    case Op::Mul:
      return multiply(*a, *b);
    case Op::Div:
      return node->input(1)->constant ? multiply(*a, {1 / b->front()}) : std::nullopt;
    case Op::Pow: {
      const auto square = multiply(*a, *a);
      if (*b == Cubic{2}) return square;
      return square && *b == Cubic{3} ? multiply(*square, *a) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

}  // namespace

Node* sole_producer(const Value* value) {
  Node* node = value->producer;
  return node && has_one_use(value) && !node->contradictory && node->outputs.size() == 1 ? node : nullptr;
}

std::optional<double> scalar_operand(const Node& node, size_t index) {
  const Value* operand = node.input(index);
  if (!operand || !operand->constant) return std::nullopt;
  const auto outranks = [&](const Value* other) {
    return other && other != operand && other->rank() >= operand->rank();
  };
  return operand->rank() == 0 || std::ranges::any_of(node.inputs(), outranks) ? scalar_in(operand) : std::nullopt;
}

bool is_near(double actual, double wanted, DType dtype) {
  const double tolerance = dtype == DType::BFloat16 ? 0x1p-7 : dtype == DType::Float16 ? 0x1p-10 : 0x1p-20;
  return std::abs(actual - wanted) <= tolerance * std::abs(wanted);
}

Value* Product::sole(double power) const {
  return coefficient == 1 && factors.size() == 1 && factors[0].power == power ? factors[0].value : nullptr;
}

Value* Product::take(double power) {
  const auto found = std::ranges::find(factors, power, &Factor::power);
  if (found == factors.end()) return nullptr;
  Value* value = found->value;
  factors.erase(found);
  return value;
}

Product product_of(const Node& node) {
  Product product;
  multiply_by_result(product, node, 1, 0);
  return product;
}

std::optional<Line> look_through(const Line& line) {
  const Node* node = sole_producer(line.x);
  if (!node || node->inputs().size() != 2 || !node->input(0) || !node->input(1)) return std::nullopt;
  const bool number_first = node->input(0)->constant != nullptr;
  const auto number = scalar_operand(*node, number_first ? 0 : 1);
  if (!number) return std::nullopt;
  Value* x = node->input(number_first ? 1 : 0);
  switch (node->op) {
    case Op::Add:
    case Op::Sum:
      return Line{x, line.slope, line.offset + (line.slope * *number)};
    case Op::Sub:
      if (number_first) return Line{x, -line.slope, line.offset + (line.slope * *number)};
      return Line{x, line.slope, line.offset - (line.slope * *number)};
    case Op::Mul:
      return Line{x, line.slope * *number, line.offset};
    case Op::Div:
      return number_first ? std::nullopt : std::optional(Line{x, line.slope / *number, line.offset});
    default:
      return std::nullopt;
  }
}

bool is_polynomial(const Value* value, const Value* x, const Cubic& wanted) {
  const auto actual = polynomial_of(value, x, 0);
  return actual && std::ranges::equal(*actual, wanted, [&](double a, double b) { return is_near(a, b, x->dtype()); });
}

}  // namespace onnxslim
