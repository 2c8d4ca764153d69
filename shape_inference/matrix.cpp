#include <algorithm>
#include <map>

#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {

std::optional<Shape> matmul_shape(Context& context, const Shape* left, const Shape* right) {
  if (!left || !right) return std::nullopt;
  if (left->empty() || right->empty()) context.contradiction("a scalar is no matrix");
  const int64_t left_axes = std::min<int64_t>(std::ssize(*left), 2);
  const int64_t right_axes = std::min<int64_t>(std::ssize(*right), 2);
  context.require_equal(left->back(), right->end()[-right_axes]);
  Shape result(left->begin(), left->end() - left_axes);
  if (right->size() > 2) result = context.broadcast(result, Shape(right->begin(), right->end() - 2));
  if (left_axes == 2) result.push_back(left->end()[-2]);
  if (right_axes == 2) result.push_back(right->back());
  return result;
}

namespace {

std::optional<Shape> product_shape(Context& context, size_t right) {
  return matmul_shape(context, context.shape(0), context.shape(right));
}

void matmul(Context& context) { context.set(0, context.dtype(0), product_shape(context, 1)); }
void matmul_integer(Context& context) { context.set(0, DType::Int32, product_shape(context, 1)); }
void matmul_integer_to_float(Context& context) { context.set(0, context.dtype(2), product_shape(context, 1)); }
void qlinear_matmul(Context& context) { context.set(0, context.dtype(7), product_shape(context, 3)); }

void matmul_integer16(Context& context) {
  DType dtype = DType::Undefined;
  if (context.dtype(0) == DType::Int16 || context.dtype(1) == DType::Int16) dtype = DType::Int32;
  if (context.dtype(0) == DType::UInt16 && context.dtype(1) == DType::UInt16) dtype = DType::UInt32;
  context.set(0, dtype, product_shape(context, 1));
}

void matmul_nbits(Context& context) {
  const int64_t columns = context.node.int_or("N", -1);
  context.set(0, context.dtype(0), shape_with(context, 0, -1, columns < 0 ? Dim() : columns));
}

std::optional<Shape> fused_operand(const Context& context, size_t index, const char* swap, const char* rotate) {
  std::optional<Shape> shape = context.input(index).shape;
  if (!shape || shape->size() < 2) return shape;
  if (context.node.int_or(rotate, 0) != 0) std::rotate(shape->begin(), shape->begin() + 1, shape->end() - 1);
  if (context.node.int_or(swap, 0) != 0) std::swap(shape->end()[-2], shape->back());
  return shape;
}

void fused_matmul(Context& context) {
  const auto left = fused_operand(context, 0, "transA", "transBatchA");
  const auto right = fused_operand(context, 1, "transB", "transBatchB");
  context.set(0, context.dtype(0), left && right ? matmul_shape(context, &*left, &*right) : std::nullopt);
}

Shape gemm_shape(Context& context, size_t right_index) {
  // ONNX Runtime also takes a vector on the left, as one row.
  Shape left = context.rank(0) == 1 ? Shape{1, context.dim(0, 0)} : shape_of_rank(context, 0, 2);
  Shape right = shape_of_rank(context, right_index, 2);
  if (context.node.int_or("transA", 0) != 0) std::swap(left[0], left[1]);
  if (context.node.int_or("transB", 0) != 0) std::swap(right[0], right[1]);
  context.require_equal(left[1], right[0]);
  return {left[0], right[1]};
}

void gemm(Context& context) { context.set(0, context.dtype(0), gemm_shape(context, 1)); }

void gemm_float8(Context& context) {
  context.set(0, dtype_or(context.node, "dtype", DType::Float), gemm_shape(context, 1));
}

void qgemm(Context& context) {
  context.set(0, context.has_input(8) ? context.dtype(8) : DType::Float, gemm_shape(context, 3));
}

void determinant(Context& context) {
  require_rank_at_least(context, 0, 2);
  std::optional<Shape> shape = context.input(0).shape;
  if (shape) shape->resize(shape->size() - 2);
  context.set(0, context.dtype(0), shape);
}

/// The sizes that the operands of an Einsum give to its labels.
struct EinsumLabels {
  std::map<char, Dim> sizes;
  std::map<char, int> counts;
  Shape ellipsis;

  /// In `term` one dot stands for the ellipsis. False if it does not fit the shape.
  bool read(Context& context, std::string_view term, const Shape& shape) {
    const int64_t dots = std::ranges::count(term, '.');
    const int64_t unnamed = std::ssize(shape) - (std::ssize(term) - dots);
    if (dots > 1 || unnamed < 0 || (dots == 0 && unnamed > 0)) return false;
    auto dim = shape.begin();
    for (const char label : term) {
      if (label == '.') {
        ellipsis = context.broadcast(ellipsis, Shape(dim, dim + unnamed));
        dim += unnamed;
      } else {
        // ONNX Runtime broadcasts named axes too.
        sizes[label] = counts[label]++ == 0 ? *dim : context.broadcast(sizes[label], *dim);
        ++dim;
      }
    }
    return true;
  }

  std::string implicit_result() const {
    std::string term = ".";
    for (const auto& [label, count] : counts) {
      if (count == 1) term += label;
    }
    return term;
  }
};

std::optional<Shape> einsum_shape(Context& context) {
  std::string equation(context.node.string_or("equation", ""));
  std::erase(equation, ' ');
  for (size_t at = 0; (at = equation.find("...", at)) != std::string::npos; ++at) equation.erase(at, 2);
  const size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow) + ",";

  EinsumLabels labels;
  size_t index = 0;
  for (size_t start = 0; start < operands.size(); ++index) {
    const size_t comma = operands.find(',', start);
    const Shape* shape = context.shape(index);
    if (!shape || !labels.read(context, operands.substr(start, comma - start), *shape)) return std::nullopt;
    start = comma + 1;
  }
  Shape result;
  for (const char label : arrow == std::string::npos ? labels.implicit_result() : equation.substr(arrow + 2)) {
    if (label == '.') {
      result.append_range(labels.ellipsis);
    } else {
      result.push_back(labels.sizes[label]);
    }
  }
  return result;
}

void einsum(Context& context) { context.set(0, context.dtype(0), einsum_shape(context)); }

}  // namespace

Rules matrix_rules() {
  return {
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", matmul},
      {"MatMulInteger", matmul_integer},
      {"QLinearMatMul", qlinear_matmul},
      {"DynamicQuantizeMatMul", matmul, kMicrosoftDomain},
      {"FusedGemm", gemm, kMicrosoftDomain},
      {"FusedMatMul", fused_matmul, kMicrosoftDomain},
      {"GemmFastGelu", matmul, kMicrosoftDomain},
      {"GemmFloat8", gemm_float8, kMicrosoftDomain},
      {"MatMulBnb4", matmul_nbits, kMicrosoftDomain},
      {"MatMulInteger16", matmul_integer16, kMicrosoftDomain},
      {"MatMulIntegerToFloat", matmul_integer_to_float, kMicrosoftDomain},
      {"MatMulNBits", matmul_nbits, kMicrosoftDomain},
      {"QGemm", qgemm, kMicrosoftDomain},
      {"TransposeMatMul", fused_matmul, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
