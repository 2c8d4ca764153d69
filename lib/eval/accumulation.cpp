#include <cmath>
#include <limits>
#include <type_traits>

#include "lib/eval/kernels.h"
#include "lib/limits.h"
#include "lib/ops/parameters.h"

// Operators whose elements each depend on many. Floats add up in double, and integers wrap.
namespace onnxslim {
namespace {

template <typename T>
constexpr DType kTypeOf = std::is_integral_v<T> ? DType::Int64 : DType::Double;

template <typename T>
TensorPtr tensor_of(const std::vector<T>& elements, const Ints& dims, DType dtype) {
  require(count_of(dims) == std::ssize(elements));
  const auto bytes = std::as_bytes(std::span(elements));
  return converted(tensor_from_bytes(kTypeOf<T>, dims, {bytes.begin(), bytes.end()}), dtype);
}

template <typename T>
std::vector<T> elements_of(const TensorPtr& tensor) {
  require(tensor->count() <= kMaxFoldElements);
  std::vector<T> elements(tensor->count());
  read_elements(*converted(tensor, kTypeOf<T>), 0, tensor->count(), elements.data());
  return elements;
}

template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

/// Folds each row of `length` elements, starting from `step(start, its first)`.
template <typename T, typename Step>
std::vector<T> fold_rows(const Tensor& rows, int64_t length, T start, Step step) {
  std::vector<T> results;
  T partial = start;
  int64_t left = length;
  for_each_element<T>(rows, 0, rows.count(), [&](T element) {
    partial = step(partial, element);
    if (--left > 0) return;
    results.push_back(partial);
    partial = start;
    left = length;
  });
  return results;
}

template <typename T>
std::vector<T> reduce_rows(Op op, const Tensor& rows, int64_t length) {
  using W = Wrapping<T>;
  using Limits = std::numeric_limits<T>;
  const auto ordered = [](T x) {
    require(!std::isnan(x));  // Runtimes differ on it.
    return x;
  };
  switch (op) {
    case Op::ReduceSum:
    case Op::ReduceMean:
      return fold_rows<T>(rows, length, 0, [](W sum, W x) { return sum + x; });
    case Op::ReduceSumSquare:
    case Op::ReduceL2:
      return fold_rows<T>(rows, length, 0, [](W sum, W x) { return sum + (x * x); });
    case Op::ReduceProd:
      return fold_rows<T>(rows, length, 1, [](W product, W x) { return product * x; });
    case Op::ReduceMax:
      return fold_rows<T>(rows, length, Limits::has_infinity ? -Limits::infinity() : Limits::min(),
                          [&](T most, T x) { return std::max(most, ordered(x)); });
    case Op::ReduceMin:
      return fold_rows<T>(rows, length, Limits::has_infinity ? Limits::infinity() : Limits::max(),
                          [&](T least, T x) { return std::min(least, ordered(x)); });
    default:
      throw NotEvaluable();
  }
}

template <typename T>
TensorPtr reduce(const Call& call) {
  const Op op = call.node.op;
  const TensorPtr& input = call.input(0);
  const Ints axes = required(reduction_of(call.node)).axes;
  require(!axes.empty() && input->count() > 0 && input->count() <= kMaxFoldWork);
  require(count_of(call.dims) <= kMaxFoldElements);
  Ints perm;
  for (int64_t axis = 0; axis < std::ssize(input->dims); ++axis) {
    if (!std::ranges::contains(axes, axis)) perm.push_back(axis);
  }
  perm.append_range(axes);
  int64_t length = 1;
  for (const int64_t axis : axes) length *= input->dims[axis];
  std::vector<T> results = reduce_rows<T>(op, *converted(transposed(input, perm), kTypeOf<T>), length);
  for (T& result : results) {
    if (op == Op::ReduceMean) result /= length;
    if (op == Op::ReduceL2) result = std::sqrt(result);
  }
  return tensor_of(results, call.dims, call.dtype);
}

template <typename T>
TensorPtr cumulative_sum(const Call& call) {
  const Ints written = required(ints_in(call.node.input(1)));
  require(written.size() == 1 && call.node.int_or("exclusive", 0) == 0 && call.node.int_or("reverse", 0) == 0);
  const int64_t axis = required(normalized_axis(written.front(), std::ssize(call.dims)));
  const int64_t stride = strides_of(call.dims)[axis];
  std::vector<T> sums = elements_of<T>(call.input(0));
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    if (at / stride % call.dims[axis] > 0) sums[at] = static_cast<Wrapping<T>>(sums[at]) + sums[at - stride];
  }
  return tensor_of(sums, call.dims, call.dtype);
}

/// Adds the step again and again in the element type, as the operator's definition and runtimes do.
template <typename T>
TensorPtr range(const Call& call) {
  require(call.input(0)->count() == 1 && call.input(2)->count() == 1 && count_of(call.dims) <= kMaxFoldElements);
  require(!is_float(call.dtype) || bit_width(call.dtype) > 16);
  Wrapping<T> next = elements_of<T>(call.input(0)).front();
  const T step = elements_of<T>(call.input(2)).front();
  std::vector<T> elements(count_of(call.dims));
  for (T& element : elements) {
    element = next;
    next += step;
    if (call.dtype == DType::Float) next = static_cast<float>(next);
  }
  return tensor_of(elements, call.dims, call.dtype);
}

void add_multiple(double* __restrict sums, double factor, const double* __restrict row, int64_t count) {
  for (int64_t index = 0; index < count; ++index) sums[index] += factor * row[index];
}

/// Of two stacks of matrices. Holds the left one and the result, and reads the right one a few rows at a time.
TensorPtr multiplied(const TensorPtr& left_stack, const TensorPtr& right_stack, const Ints& dims, DType dtype) {
  const int64_t rows = left_stack->dims.end()[-2];
  const int64_t depth = left_stack->dims.back();
  const int64_t columns = right_stack->dims.back();
  const std::vector<double> left = elements_of<double>(left_stack);
  const TensorPtr right = converted(right_stack, DType::Double);
  std::vector<double> sums(count_of(dims));
  const int64_t right_rows = right->count() / columns;
  const int64_t rows_per_read = std::max<int64_t>(kChunk / columns, 1);
  for (int64_t first = 0; first < right_rows; first += rows_per_read) {
    const int64_t end = std::min(first + rows_per_read, right_rows);
    const auto chunk = read_buffer<double>(*right, first * columns, (end - first) * columns);
    for (int64_t at = first; at < end; ++at) {
      for (int64_t row = at / depth * rows; row < ((at / depth) + 1) * rows; ++row) {
        add_multiple(&sums[row * columns], left[(row * depth) + (at % depth)], &chunk[(at - first) * columns], columns);
      }
    }
  }
  return tensor_of(sums, dims, dtype);
}

TensorPtr matrix_product(const Call& call) {
  Ints left_dims = call.input(0)->dims;
  Ints right_dims = call.input(1)->dims;
  require(!left_dims.empty() && !right_dims.empty());
  const size_t matrix_rank = (left_dims.size() > 1 ? 1 : 0) + (right_dims.size() > 1 ? 1 : 0);
  require(matrix_rank <= call.dims.size());
  if (left_dims.size() == 1) left_dims.insert(left_dims.begin(), 1);
  if (right_dims.size() == 1) right_dims.push_back(1);
  const int64_t rows = left_dims.end()[-2];
  const int64_t depth = left_dims.back();
  const int64_t columns = right_dims.back();
  const int64_t count = count_of(call.dims);
  require(count > 0 && count <= kMaxFoldElements && depth > 0 && depth <= kMaxFoldWork / count);
  const auto stacked = [&](size_t index, const Ints& dims, int64_t height, int64_t width) {
    Ints all(call.dims.begin(), call.dims.end() - matrix_rank);
    all.insert(all.end(), {height, width});
    return broadcast_to(reshaped(*call.input(index), dims), all);
  };
  const TensorPtr left = stacked(0, left_dims, rows, depth);
  const TensorPtr right = stacked(1, right_dims, depth, columns);
  require(left->count() <= kMaxFoldElements && right->count() / depth * rows == count);
  require(left->dtype == call.dtype && right->dtype == call.dtype);
  return deferred(call.dtype, call.dims, {left, right},
                  [=, dims = call.dims, dtype = call.dtype] { return multiplied(left, right, dims, dtype); });
}

void normalize(std::span<double> row, double epsilon) {
  const auto length = static_cast<double>(row.size());
  const double mean = std::ranges::fold_left(row, 0.0, std::plus()) / length;
  for (double& x : row) x -= mean;
  const double squares = std::ranges::fold_left(row, 0.0, [](double sum, double x) { return sum + (x * x); });
  const double factor = 1 / std::sqrt((squares / length) + epsilon);
  for (double& x : row) x *= factor;
}

TensorPtr layer_normalization(const Call& call) {
  const TensorPtr& input = call.input(0);
  require(input->count() > 0 && input->count() <= kMaxFoldElements && input->dtype == call.dtype);
  const int64_t length = count_of(std::span(input->dims).subspan(required(axis_of(call.node, -1))));
  const auto operand = [&](const TensorPtr& tensor) {
    return broadcast_to(converted(tensor, DType::Double), input->dims);
  };
  const TensorPtr scale = operand(call.input(1));
  const TensorPtr bias = operand(call.node.input(2) ? call.input(2) : tensor_from_ints(call.dtype, {}, Ints{0}));
  return deferred(call.dtype, input->dims, {input, scale, bias}, [=, epsilon = call.node.float_or("epsilon", 1e-5F)] {
    std::vector<double> elements = elements_of<double>(input);
    for (auto row = elements.begin(); row != elements.end(); row += length) normalize({row, row + length}, epsilon);
    std::ranges::transform(elements, elements_of<double>(scale), elements.begin(), std::multiplies());
    std::ranges::transform(elements, elements_of<double>(bias), elements.begin(), std::plus());
    return tensor_of(elements, input->dims, input->dtype);
  });
}

template <typename T>
TensorPtr accumulate(const Call& call) {
  const Op op = call.node.op;
  if (op == Op::Range) return range<T>(call);
  if (op == Op::CumSum) return cumulative_sum<T>(call);
  if (std::is_integral_v<T> && (op == Op::MatMul || op == Op::ReduceMean || op == Op::ReduceL2)) return nullptr;
  if (op == Op::MatMul) return matrix_product(call);
  return info_of(op).kind == OpKind::Reduction ? reduce<T>(call) : nullptr;
}

}  // namespace

TensorPtr evaluate_accumulation(const Call& call) {
  if (!is_numeric(call.dtype) || call.dtype == DType::UInt64) return nullptr;
  if (call.node.op == Op::LayerNormalization) return layer_normalization(call);
  return is_float(call.dtype) ? accumulate<double>(call) : accumulate<int64_t>(call);
}

}  // namespace onnxslim
