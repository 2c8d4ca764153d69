#include "passes/opset/definitions.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <numeric>

#include "patterns/fusion/reductions.h"

namespace onnxslim {
namespace {

Ints axes_from(int64_t first, int64_t end) {
  Ints axes(end - first);
  std::ranges::iota(axes, first);
  return axes;
}

// Another reduction over the node's axes, which may be computed or missing.
Value* reduce_like(const Node& node, Editor& editor, Op op, Value* x, bool keepdims) {
  if (const auto* axes = node.find<Ints>("axes"); axes && !axes->empty())
    return editor.reduce(op, x, {*axes, keepdims});
  Attributes attributes = node.attributes;
  remove_attribute(attributes, "axes");
  set_attribute(attributes, "keepdims", int64_t{keepdims});
  return editor.add(op, node.input(1) ? Values{x, node.input(1)} : Values{x}, attributes);
}

double largest_finite(DType dtype) {
  if (dtype == DType::Double) return std::numeric_limits<double>::max();
  if (dtype == DType::Float) return std::numeric_limits<float>::max();
  return dtype == DType::Float16 ? 65504 : 0x1.FEp127;
}

Values define_reduction(const Node& node, Editor& editor) {
  const auto [op, inner, outer] = *std::ranges::find(kReductionDefinitions, node.op, &ReductionDefinition::op);
  const DType dtype = node.input(0)->dtype();
  const DType real = is_float(dtype) ? dtype : DType::Double;
  const bool keepdims = node.int_or("keepdims", 1) != 0;
  Value* x = node.input(0);
  Value* top = nullptr;
  if (inner == Op::Exp) {  // The maximum is kept finite, so that a row of infinities does not give NaN.
    if (editor.opset() < 8) return {};
    x = editor.cast(x, real);
    top = editor.add(Op::Max,
                     {reduce_like(node, editor, Op::ReduceMax, x, true), editor.scalar(real, -largest_finite(real))});
    top = editor.add(Op::Min, {top, editor.scalar(real, largest_finite(real))});
    x = editor.add(Op::Sub, {x, top});
  }
  if (inner != Op::Identity) x = editor.add(inner, Values(inner == Op::Mul ? 2 : 1, x));
  x = reduce_like(node, editor, Op::ReduceSum, x, keepdims);
  if (outer == Op::Identity) return {x};
  x = editor.add(outer, {real == dtype || top ? x : editor.cast(x, real)});
  if (top) x = editor.add(Op::Add, {x, keepdims ? top : reduce_like(node, editor, Op::ReduceMax, top, false)});
  return {real == dtype ? x : editor.cast(x, dtype)};
}

Values define_softmax(const Node& node, Editor& editor) {
  Value* x = node.input(0);
  const auto axis = axis_of(node, editor.opset() < 13 ? 1 : -1);
  if (!axis && editor.opset() < 13) return {};
  const Reduction along{editor.opset() < 13 ? axes_from(*axis, x->rank())
                                            : Ints{axis.value_or(node.int_or("axis", -1))}};
  Value* shifted = editor.add(Op::Sub, {x, editor.reduce(Op::ReduceMax, x, along)});
  Value* exp = editor.add(Op::Exp, {shifted});
  Value* total = editor.reduce(Op::ReduceSum, exp, along);
  if (node.op == Op::Softmax) return {editor.add(Op::Div, {exp, total})};
  return {editor.add(Op::Sub, {shifted, editor.add(Op::Log, {total})})};
}

Values define_hardmax(const Node& node, Editor& editor) {
  if (!editor.has(Op::OneHot)) return {};
  const bool is_old = editor.opset() < 13;
  if (!is_old && !node.input(0)->shape()) return {};
  const int64_t written = axis_of(node, is_old ? 1 : -1).value_or(node.int_or("axis", is_old ? 1 : -1));
  Value* x = node.input(0);
  if (written < 0 && editor.opset() < 11) return {};  // Flatten counts from the end only later.
  const bool flattens = is_old || x->rank() == 1;     // OneHot takes no scalar.
  if (flattens) x = editor.add(Op::Flatten, {x}, {{"axis", written}});
  const int64_t axis = flattens ? 1 : written;
  Value* best = editor.add(Op::ArgMax, {x}, {{"axis", axis}, {"keepdims", int64_t{0}}});
  Value* depth = editor.gather(editor.add(Op::Shape, {x}), editor.ints({axis}), 0);
  // ONNX Runtime's OneHot has no other floating-point type.
  Value* levels = editor.cast(editor.ints({0, 1}), DType::Float);
  Value* hot = editor.add(Op::OneHot, {best, depth, levels}, {{"axis", axis}});
  if (node.input(0)->dtype() != DType::Float) hot = editor.cast(hot, node.input(0)->dtype());
  return {flattens ? editor.reshape_exactly(hot, editor.add(Op::Shape, {node.input(0)})) : hot};
}

Values define_block_move(const Node& node, Editor& editor) {
  const int64_t b = node.int_or("blocksize", 0);
  if (b <= 0 || b > (1 << 24)) return {};
  Value* sizes = editor.concat({editor.add(Op::Shape, {node.input(0)}), editor.ints({b})}, 0);  // N, C, H, W, b
  const auto reshape = [&](Value* x, const Ints& picks, const Ints& times, const Ints& over) {
    Value* target = editor.add(Op::Mul, {editor.gather(sizes, editor.ints(picks), 0), editor.ints(times)});
    return editor.reshape_exactly(x, editor.add(Op::Div, {target, editor.ints(over)}));
  };
  const Ints ones(6, 1);
  if (node.op == Op::SpaceToDepth) {
    Value* cells = reshape(node.input(0), {0, 1, 2, 4, 3, 4}, ones, {1, 1, b, 1, b, 1});
    return {reshape(editor.transpose(cells, {0, 3, 5, 1, 2, 4}), {0, 1, 2, 3}, {1, b * b, 1, 1}, {1, 1, b, b})};
  }
  Value* cells = node.string_or("mode", "DCR") == "DCR"
                     ? editor.transpose(reshape(node.input(0), {0, 4, 4, 1, 2, 3}, ones, {1, 1, 1, b * b, 1, 1}),
                                        {0, 3, 4, 1, 5, 2})
                     : editor.transpose(reshape(node.input(0), {0, 1, 4, 4, 2, 3}, ones, {1, b * b, 1, 1, 1, 1}),
                                        {0, 1, 4, 2, 5, 3});
  return {reshape(cells, {0, 1, 2, 3}, {1, 1, b, b}, {1, b * b, 1, 1})};
}

// In the spelling that runtimes recognise. libonnx takes the variance as a difference of squares, which cancels badly.
Values define_normalization(const Node& node, Editor& editor) {
  const int64_t written = node.int_or("axis", -1);
  const int64_t rank = node.input(0)->rank();
  if ((written >= 0 && written >= rank) || written < -64) return {};
  const Reduction along{axes_from(written < 0 ? written : written - rank, 0)};
  const DType stash = dtype_from_number(node.int_or("stash_type", 1));
  const DType working = node.input(0)->dtype() == DType::Double ? DType::Double : stash;
  const DType result = node.output()->dtype();
  if (!is_float(working) || !is_float(result)) return {};

  Value* x = editor.cast(node.input(0), working);
  Value* mean = node.op == Op::LayerNormalization ? editor.reduce(Op::ReduceMean, x, along) : nullptr;
  if (mean) x = editor.add(Op::Sub, {x, mean});
  Value* variance = editor.reduce(Op::ReduceMean, editor.add(Op::Pow, {x, editor.scalar(working, 2)}), along);
  Value* epsilon = editor.scalar(working, node.float_or("epsilon", 1e-5F));
  Value* deviation = editor.add(Op::Sqrt, {editor.add(Op::Add, {variance, epsilon})});
  Value* y = editor.add(Op::Div, {x, deviation});
  y = editor.add(Op::Mul, {working == result ? y : editor.cast(y, result), node.input(1)});
  return {node.input(2) ? editor.add(Op::Add, {y, node.input(2)}) : y,
          mean && node.output(1) ? editor.cast(mean, stash) : nullptr,
          node.output(2) ? editor.cast(editor.add(Op::Reciprocal, {deviation}), stash) : nullptr};
}

// In the spelling that runtimes recognise.
Values define_gelu(const Node& node, Editor& editor) {
  Value* x = node.input(0);
  const auto with = [&](Op op, Value* value, double number) {
    return editor.add(op, {value, editor.scalar(x->dtype(), number)});
  };
  Value* step = nullptr;
  if (node.string_or("approximate", "none") == "tanh") {
    Value* cubic = editor.add(Op::Add, {x, with(Op::Mul, with(Op::Pow, x, 3), 0.044715)});
    step = editor.add(Op::Tanh, {with(Op::Mul, cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    step = editor.add(Op::Erf, {with(Op::Div, x, std::numbers::sqrt2)});
  }
  return {editor.add(Op::Mul, {with(Op::Mul, x, 0.5), with(Op::Add, step, 1)})};
}

// `Log(1 + Exp(x))` would overflow.
Values define_softplus(const Node& node, Editor& editor) {
  Value* x = node.input(0);
  Value* small = editor.add(Op::Exp, {editor.add(Op::Neg, {editor.add(Op::Abs, {x})})});
  Value* log = editor.add(Op::Log, {editor.add(Op::Add, {small, editor.scalar(x->dtype(), 1)})});
  return {editor.add(Op::Add, {editor.add(Op::Relu, {x}), log})};
}

// libonnx's body gives 1 with the opposite probability.
Values define_bernoulli(const Node& node, Editor& editor) {
  Attributes attributes = node.attributes;
  remove_attribute(attributes, "dtype");
  Value* draw = editor.add(Op::RandomUniformLike, {node.input(0)}, attributes);
  return {editor.cast(editor.add(Op::Less, {draw, node.input(0)}), node.output()->dtype())};
}

}  // namespace

Definition definition_of(Op op) {
  if (std::ranges::contains(kReductionDefinitions, op, &ReductionDefinition::op)) return define_reduction;
  // clang-format off
  switch (op) {
    case Op::Softmax: case Op::LogSoftmax: return define_softmax;
    case Op::Hardmax: return define_hardmax;
    case Op::DepthToSpace: case Op::SpaceToDepth: return define_block_move;
    case Op::LayerNormalization: case Op::RMSNormalization: return define_normalization;
    case Op::Gelu: return define_gelu;
    case Op::Softplus: return define_softplus;
    case Op::Bernoulli: return define_bernoulli;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace onnxslim
