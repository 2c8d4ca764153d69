// Layers with weights or windows, and what is usually folded into them.

#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

Ints draws(Sketch& s, int64_t count, std::initializer_list<int64_t> choices) {
  Ints values(count);
  for (int64_t& value : values) value = s.random.one_of(choices);
  return values;
}

std::vector<Parameter> window(Sketch& s, const Ints& kernel) {
  const int64_t axes = std::ssize(kernel);
  std::vector<Parameter> parameters{{"kernel_shape", kernel}};
  if (s.random.percent(40)) parameters.push_back({"strides", draws(s, axes, {1, 2, 2, 3})});
  if (s.random.percent(15)) {
    parameters.push_back({"auto_pad", s.random.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"})});
    return parameters;
  }
  if (s.random.percent(15)) parameters.push_back({"dilations", draws(s, axes, {1, 2})});
  Ints pads = draws(s, 2 * axes, {0, 1});
  for (int64_t at = 0; at < 2 * axes; ++at) pads[at] = std::min(pads[at], kernel[at % axes] - 1);
  if (s.random.percent(50)) parameters.push_back({"pads", pads});
  return parameters;
}

Var perhaps_padded(Sketch& s, const Var& x) {
  require(x.rank() >= 3 && is_float(x.dtype));
  if (s.random.percent(70)) return x;
  Ints pads = draws(s, 2 * x.rank(), {0, 1, 1, 2});
  pads[0] = pads[1] = pads[x.rank()] = pads[x.rank() + 1] = 0;
  return s.op("Pad", {x}, {{"pads", pads}, {"value", s.random.one_of({0.0, 0.0, 0.0, 1.0})}});
}

Var batch_norm(Sketch& s, const Var& x) {
  require(x.rank() >= 2);
  const auto any = [&] { return s.weights(x.dtype, {x.dims[1]}); };
  return s.op("BatchNormalization", {x, any(), any(), any(), s.filled(x.dtype, {x.dims[1]}, 0.75)},
              {{"epsilon", s.random.one_of({1e-5, 0.25})}});
}

/// Up to two scales or biases, most often along `axis`.
Var affine(Sketch& s, Var x, int64_t axis) {
  for (int steps = s.random.below(3); steps > 0 && x.rank() > 0; --steps) {
    const int64_t along = s.random.percent(85) ? (axis + x.rank()) % x.rank() : s.random.below(x.rank());
    Ints dims(x.rank() - (s.random.percent(50) ? 0 : along), 1);
    if (s.random.percent(75)) dims.end()[along - x.rank()] = x.dims[along];
    const Var c = s.weights(x.dtype, dims);
    const std::string op = s.random.one_of({"Add", "Mul", "Add", "Mul", "Sub", "Div", ""});
    x = op.empty() ? batch_norm(s, x) : (s.random.percent(25) ? s.op(op, {c, x}) : s.op(op, {x, c}));
  }
  return x;
}

Var convolve(Sketch& s, const Var& source) {
  const Var x = perhaps_padded(s, s.random.percent(30) ? affine(s, source, 1) : source);
  const int64_t channels = x.dims[1];
  const auto groups = s.random.one_of<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1});
  require(groups > 0);
  const int64_t per_group = s.random.between(1, 3);
  const bool transposed = s.random.percent(25);
  const Ints kernel = draws(s, x.rank() - 2, {1, 1, 2, 3});
  Ints dims = transposed ? Ints{channels, per_group} : Ints{groups * per_group, channels / groups};
  dims.insert(dims.end(), kernel.begin(), kernel.end());
  std::vector inputs{x, s.weights(x.dtype, dims)};
  if (s.random.percent(50)) inputs.push_back(s.weights(x.dtype, {groups * per_group}));
  auto parameters = window(s, kernel);
  parameters.push_back({"group", groups});
  return affine(s, s.op(transposed ? "ConvTranspose" : "Conv", inputs, parameters), 1);
}

Var pool(Sketch& s, const Var& source) {
  const Var x = perhaps_padded(s, source);
  if (s.random.percent(25)) {
    const Var y = s.op(s.random.one_of({"GlobalAveragePool", "GlobalMaxPool"}), {x});
    return s.random.percent(50) ? s.op("Flatten", {y}) : y;
  }
  auto parameters = window(s, draws(s, x.rank() - 2, {1, 2, 2, 3}));
  parameters.push_back({"ceil_mode", s.random.one_of({0, 0, 1})});
  parameters.push_back({"count_include_pad", s.random.below(2)});
  return s.op(s.random.one_of({"MaxPool", "AveragePool"}), {x}, parameters);
}

Var matmul(Sketch& s, const Var& source) {
  require(source.rank() > 0);
  const Var x = s.random.percent(30) ? affine(s, source, -1) : source;
  const bool on_left = x.rank() > 1 && s.random.percent(15);
  const int64_t width = s.random.one_of({1, 2, 3, 4, 6});
  Ints dims = on_left ? Ints{width, x.dims.end()[-2]} : Ints{x.dims.back(), width};
  if (!on_left && s.random.percent(6)) dims.pop_back();
  if (s.random.percent(15)) dims.insert(dims.begin(), x.rank() > 2 ? x.dims.end()[-3] : 1);
  const auto layer = [&] {
    const Var w = s.random.percent(70) ? s.weights(x.dtype, dims) : s.operand(x.dtype, dims);
    return affine(s, on_left ? s.op("MatMul", {w, x}) : s.op("MatMul", {x, w}), -1);
  };
  if (s.random.percent(15)) layer();  // A sibling.
  return layer();
}

Var gemm(Sketch& s, const Var& x) {
  require(x.rank() == 2);
  const int flip_a = s.random.below(2);
  const int flip_b = s.random.below(2);
  const int64_t width = s.random.between(1, 4);
  const int64_t depth = x.dims[1 - flip_a];
  std::vector inputs{x, s.weights(x.dtype, flip_b != 0 ? Ints{width, depth} : Ints{depth, width})};
  if (s.random.percent(70))
    inputs.push_back(s.weights(x.dtype, s.random.one_of<Ints>({{width}, {1, width}, {}, {x.dims[flip_a], 1}})));
  const Parameter alpha{"alpha", s.random.one_of({1.0, 1.0, 0.5})};
  const Parameter beta{"beta", s.random.one_of({1.0, 1.0, 2.0, 0.0})};
  return affine(s, s.op("Gemm", inputs, {{"transA", flip_a}, {"transB", flip_b}, alpha, beta}), 1);
}

Var normalize(Sketch& s, const Var& x) {
  require(x.rank() >= 2);
  if (s.random.percent(30)) return affine(s, batch_norm(s, x), 1);
  if (s.random.percent(30)) {
    return affine(
        s, s.op("InstanceNormalization", {x, s.weights(x.dtype, {x.dims[1]}), s.weights(x.dtype, {x.dims[1]})}), 1);
  }
  const int64_t axis = -s.random.one_of({1, 1, 2});
  const Ints dims(x.dims.end() + axis, x.dims.end());
  std::vector inputs{x, s.weights(x.dtype, dims)};
  if (s.random.percent(50)) inputs.push_back(s.weights(x.dtype, dims));
  return affine(
      s,
      s.op(s.random.one_of({"LayerNormalization", "LayerNormalization", "RMSNormalization"}), inputs, {{"axis", axis}}),
      -1);
}

Var resize(Sketch& s, const Var& x) {
  require(x.rank() >= 2);
  std::vector<double> scales(x.rank(), 1);
  for (double& scale : std::span(scales).last(2)) scale = s.random.one_of({1.0, 1.0, 2.0, 0.5, 1.5, 1.1, 0.7});
  std::vector<Parameter> parameters{
      {"scales", s.constant(make_tensor(DType::Float, {x.rank()}, scales))},
      {"mode", s.random.one_of({"nearest", "linear"})},
      {"nearest_mode", s.random.one_of({"floor", "ceil", "round_prefer_floor"})},
      {"coordinate_transformation_mode", s.random.one_of({"half_pixel", "asymmetric", "align_corners"})}};
  if (s.opset == 11 || s.opset == 12) parameters.push_back({"roi", s.weights(DType::Float, {0})});
  return s.op(s.opset < 10 ? "Upsample" : "Resize", {x}, parameters);
}

Var einsum(Sketch& s, const Var& x) {
  require(x.rank() == 3);
  if (s.random.percent(30))
    return s.op("Einsum", {x}, {{"equation", s.random.one_of({"abc->cab", "abc->ac", "...c->...c", "cba"})}});
  return s.op("Einsum", {x, s.operand(x.dtype, x.dims)},
              {{"equation", s.random.one_of({"abc,adc->abd", "abc,abd->acd", "abc,abc->ab"})}});
}

}  // namespace

Recipes network_recipes() {
  return {convolve, convolve, convolve, pool, pool, matmul, matmul, gemm, gemm, normalize, resize, einsum};
}

}  // namespace onnxslim::fuzz
