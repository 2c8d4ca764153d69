#include <algorithm>
#include <cmath>
#include <ranges>

#include "patterns/affine/affine.h"
#include "patterns/cleanup/elements.h"
#include "patterns/fusion/algebra.h"
#include "patterns/idioms.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

Verdict fuse_gemm(Node& root, Patch& patch) {
  for (Value* product : root.inputs()) {
    const Node* node = sole_producer(product);
    if (!node || (node->op != Op::MatMul && node->op != Op::Gemm) || node->input(2)) continue;
    if (node->input(0)->rank() != 2 || node->input(1)->rank() != 2)
      return refuse("only a MatMul of rank 2 becomes Gemm");
    if (!is_float_or_half(product) && product->dtype() != DType::Double)
      return refuse("ONNX Runtime has no Gemm for this element type");
    Value* bias = other_input(root, product);
    if (!broadcasts_into(bias, product)) return refuse("the bias may be larger than the product");
    Attributes attributes = node->attributes;
    remove_attribute(attributes, "beta");
    return patch.replace_root(patch.add(Op::Gemm, {node->input(0), node->input(1), bias}, attributes));
  }
  return refuse("it is not the only reader of a MatMul");
}

// Whether the padding of a pool acts as the Pad's does.
bool pads_alike(const Node& pool, const Node& pad, double fill, bool has_pads) {
  if (pool.int_or("ceil_mode", 0) != 0 || pool.output(1) ||
      std::ranges::any_of(pool.ints_or("dilations", {}), [](int64_t step) { return step != 1; }))
    return false;
  if (pool.op == Op::AveragePool) return fill == 0 && (!has_pads || pool.int_or("count_include_pad", 0) != 0);
  return fill == -HUGE_VAL || (fill <= 0 && made_by(pad.input(0), Op::Relu));
}

// ONNX Runtime lets a strided window hang over an input that is too short, and `count_include_pad` then counts that
// too.
bool window_may_overhang(const Node& pool, const Ints& kernel) {
  const Shape* shape = pool.input(0)->shape();
  const Ints strides = pool.ints_or("strides", Ints(kernel.size(), 1));
  if (!shape || strides.size() != kernel.size()) return true;
  return std::ranges::any_of(std::views::iota(0UZ, kernel.size()), [&](size_t axis) {
    return strides[axis] > 1 && !provably_le(kernel[axis], shape->at(axis + 2));
  });
}

Verdict fuse_pad(Node& root, Patch& patch) {
  const Node* pad = made_by(root.input(0), Op::Pad);
  const auto dims = pad ? pad_amounts(*pad) : std::nullopt;
  const auto amounts = dims ? constants_of(*dims) : std::nullopt;
  const auto fill = amounts ? pad_fill(*pad) : std::nullopt;
  if (!fill || amounts->size() < 6) return refuse("it does not read a Pad with constant amounts and a constant fill");
  if (root.string_or("auto_pad", "").starts_with("SAME")) return refuse("its own padding depends on the input's size");

  const size_t rank = amounts->size() / 2;
  const Ints none(2 * (rank - 2));
  Ints pads = root.string_or("auto_pad", "") == "VALID" ? none : root.ints_or("pads", none);
  const Ints kernel = root.ints_or("kernel_shape", {});
  const bool is_pool = root.op != Op::Conv;
  if (pads.size() != none.size() ||
      (is_pool ? kernel.size() != rank - 2 || !pads_alike(root, *pad, *fill, pads != none) : *fill != 0)) {
    return refuse("its own padding acts otherwise");
  }
  for (size_t index = 0; index < amounts->size(); ++index) {
    const size_t axis = index % rank;
    const int64_t amount = (*amounts)[index];
    if (amount == 0) continue;
    if (amount < 0 || amount > INT32_MAX || axis < 2) return refuse("the Pad crops, or pads the batch or the channels");
    if (rank > 5 && !provably_positive(pad->input(0)->shape()->at(axis))) {
      return refuse("with so many axes ONNX Runtime aborts on an empty input");
    }
    int64_t& total = pads[(index / rank * (rank - 2)) + axis - 2];
    total += amount;
    if (is_pool && (total >= kernel[axis - 2] || !provably_positive(pad->input(0)->shape()->at(axis)))) {
      return refuse("a window might hold nothing but padding");
    }
  }
  if (root.op == Op::AveragePool && patch.opset() >= 19 && std::ranges::count(pads, pads.front()) != std::ssize(pads)) {
    return refuse("from opset 19 ONNX Runtime miscounts padding that differs from side to side");
  }
  if (root.op == Op::AveragePool && root.int_or("count_include_pad", 0) == 0 && window_may_overhang(root, kernel))
    return refuse("a window might be larger than the padded input");
  Attributes attributes = root.attributes;
  remove_attribute(attributes, "auto_pad");
  set_attribute(attributes, "pads", pads);
  if (root.op == Op::AveragePool) set_attribute(attributes, "count_include_pad", int64_t{1});
  Values inputs = root.inputs();
  inputs[0] = pad->input(0);
  return patch.replace_root(patch.add_like(root, inputs, attributes).front());
}

// One computed input and one constant.
struct WithConstant {
  Value* x = nullptr;
  Value* constant = nullptr;
  bool inverts = false;  // The constant is subtracted or divides.
};

std::optional<WithConstant> with_constant(const Node* node, Op op, Op inverse) {
  constexpr int64_t kLargest = 1 << 20;
  if (!node || (node->op != op && node->op != inverse)) return std::nullopt;
  const size_t index = node->op == op && node->input(0)->constant ? 0 : 1;
  Value* constant = node->input(index);
  if (!constant->constant || constant->constant->count() > kLargest || node->input(1 - index)->constant)
    return std::nullopt;
  return WithConstant{node->input(1 - index), constant, node->op == inverse};
}

Verdict combine_constants(Node& root, Patch& patch) {
  const bool sums = root.op == Op::Add || root.op == Op::Sub;
  const Op op = sums ? Op::Add : Op::Mul;
  const Op inverse = sums ? Op::Sub : Op::Div;
  const auto outer = with_constant(&root, op, inverse);
  const auto inner = outer ? with_constant(sole_producer(outer->x), op, inverse) : std::nullopt;
  if (!inner) return refuse("it does not apply a constant right after another of its kind");
  const DType dtype = root.output()->dtype();
  const bool rounds = is_float(dtype);
  if (!rounds && (!is_integer(dtype) || (!sums && (inner->inverts || outer->inverts))))
    return refuse("integer division rounds");
  if (rounds && must_stay_exact(root.output())) return refuse("its result may be a size, or is rounded or compared");
  for (const Node* node : {&root, outer->x->producer}) {
    if (must_stay_recognisable(*node, patch.options().aggressive)) return refuse("it belongs to an idiom");
  }
  const auto largest = [](const WithConstant& step) {
    return largest_magnitude(step.constant->constant->to_doubles());
  };
  if (rounds && (sums ? !can_be_summed(largest(*inner), largest(*outer))
                      : !std::isnormal(static_cast<float>(largest(*inner) * largest(*outer))))) {
    return refuse("one constant would be lost in the other");
  }
  const auto wide = [&](Value* constant) { return rounds ? patch.cast(constant, wide_type(dtype)) : constant; };
  Value* both =
      patch.add(inner->inverts == outer->inverts ? op : inverse, {wide(inner->constant), wide(outer->constant)});
  if (rounds) both = narrowed(patch, both, dtype);
  if (!both) return refuse("the combined constant would overflow or fade");
  return patch.replace_root(patch.add(inner->inverts ? inverse : op, {inner->x, both}));
}

Verdict divide(Node& root, Patch& patch) {
  for (const Value* factor : root.inputs()) {
    const Node* node = sole_producer(factor);
    if (!node || !is_float(factor->dtype())) continue;
    if (node->op != Op::Reciprocal && (node->op != Op::Div || scalar_operand(*node, 0) != 1)) continue;
    if (must_stay_exact(root.output())) return refuse("its result may be a size, or is rounded or compared");
    return patch.replace_root(patch.add(Op::Div, {other_input(root, factor), node->inputs().back()}));
  }
  return refuse("it is not the only reader of a reciprocal");
}

}  // namespace

Patterns linear_patterns() {
  return {
      {"Gemm", {Op::Add}, fuse_gemm, "MatMul(a, b) + c = Gemm(a, b, c), at rank 2", Gate::Always, Op::Gemm},
      {"PadIntoWindow",
       {Op::Conv, Op::AveragePool, Op::MaxPool},
       fuse_pad,
       "Conv(Pad(x, p)) = Conv(x, pads = p); also for pools whose own padding acts alike"},
      {"CombineConstants",
       {Op::Add, Op::Sub, Op::Mul, Op::Div},
       combine_constants,
       "(x + a) + b = x + (a + b), and (x * a) * b = x * (a * b)"},
      {"MulReciprocal", {Op::Mul}, divide, "x * (1 / y) = x / y"},
  };
}

}  // namespace onnxslim
