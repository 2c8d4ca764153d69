#include "patterns/affine/absorb.h"

namespace onnxslim {
namespace {

// The map along the first axis of a bias.
Affine for_vector(const Affine& map) { return {map.is_uniform() ? map.axis : 0, map.scale, map.shift}; }

// Puts the mapped bias, or a new one of `size` numbers, in `inputs[index]`.
bool map_bias(Patch& patch, Values& inputs, size_t index, const Affine& map, Dim size) {
  inputs.resize(std::max(inputs.size(), index + 1));
  Value*& bias = inputs[index];
  if (!bias && !map.shifts()) {
    inputs.resize(index);
    return true;
  }
  if (!bias && !size.is_constant()) return false;
  if (!bias) bias = patch.constant(tensor_from_doubles(inputs[1]->dtype(), {size.offset()}, Numbers(size.offset())));
  bias = mapped_constant(patch, bias, for_vector(map), 1);
  return bias != nullptr;
}

Value* into_convolution(Patch& patch, const Node& node, const Affine& map) {
  Values inputs = node.inputs();
  if (!map.is_along(1) || (map.scales() && !inputs[1]->constant)) return nullptr;
  if (node.input(2) && node.input(2)->rank() != 1) return nullptr;  // ONNX Runtime accepts any shape.
  if (!map_bias(patch, inputs, 2, map, node.output()->shape()->at(1))) return nullptr;
  if (map.scales()) {
    inputs[1] = node.op == Op::Conv
                    ? mapped_constant(patch, inputs[1], for_vector(map).without_shift(), inputs[1]->rank())
                    : scaled_within_groups(patch, inputs[1], map.scale, node.int_or("group", 1));
  }
  return inputs[1] ? patch.add_like(node, inputs) : nullptr;
}

Value* into_gemm(Patch& patch, const Node& node, const Affine& map) {
  if (!map.is_along(1)) return nullptr;
  Values inputs = node.inputs();
  Attributes attributes = node.attributes;
  Affine of_bias = map;
  const double beta = node.float_or("beta", 1);
  for (double& factor : of_bias.scale) factor *= beta;
  remove_attribute(attributes, "beta");
  if (!map_bias(patch, inputs, 2, of_bias, node.output()->shape()->at(1))) return nullptr;
  const bool owns_weight = inputs[1]->constant && inputs[1]->uses().size() == 1;
  if (map.scales() && map.is_uniform() && !owns_weight && inputs[1]->dtype() == DType::Float && map.scale[0] != 0) {
    set_attribute(attributes, "alpha", static_cast<float>(node.float_or("alpha", 1) * map.scale.front()));
  } else if (map.scales()) {
    Affine columns = map.without_shift();
    if (!map.is_uniform() && node.int_or("transB", 0) != 0) columns.axis = 0;
    inputs[1] = mapped_constant(patch, inputs[1], columns, 2);
  }
  return inputs[1] ? patch.add_like(node, inputs, attributes).front() : nullptr;
}

Value* into_matmul(Patch& patch, const Node& node, const Affine& map) {
  const size_t side = node.input(1)->constant ? 1 : 0;
  const int64_t rank = node.output()->rank();
  const bool has_matrices = node.input(0)->rank() >= 2 && node.input(1)->rank() >= 2;
  const bool fits = map.is_uniform() || (has_matrices && map.axis == rank - (side == 1 ? 1 : 2));
  if (!map.scales() || !fits) return nullptr;
  Values inputs = node.inputs();
  inputs[side] = mapped_constant(patch, inputs[side], map.without_shift(), rank);
  if (!inputs[side]) return nullptr;
  return apply(patch, patch.add_like(node, inputs), map.without_scale(), node.output()->dtype(), rank);
}

Value* into_normalization(Patch& patch, const Node& node, const Affine& map) {
  const bool on_last = node.op == Op::LayerNormalization || node.op == Op::RMSNormalization;
  const int64_t axis = on_last ? node.output()->rank() - 1 : 1;
  if (!map.is_along(axis) || node.input(1)->rank() != 1 || node.int_or("training_mode", 0) != 0) return nullptr;
  const Dim size = node.input(1)->shape()->front();
  if ((!map.is_uniform() && size != std::ssize(map.scale)) || (node.op == Op::RMSNormalization && map.shifts()))
    return nullptr;
  if (node.op == Op::GroupNormalization && patch.opset() < 21) return nullptr;
  Values inputs = node.inputs();
  if (!map_bias(patch, inputs, 2, map, size)) return nullptr;
  inputs[1] = mapped_constant(patch, inputs[1], for_vector(map).without_shift(), 1);
  return inputs[1] ? patch.add_like(node, inputs) : nullptr;
}

// An embedding table.
Value* into_gather(Patch& patch, const Node& node, const Affine& map) {
  Value* table = node.input(0);
  const bool along_rows = axis_of(node, 0) < table->rank() - 1 && map.axis == node.output()->rank() - 1;
  if (!map.is_uniform() && !along_rows) return nullptr;
  table = table->uses().size() == 1 ? mapped_constant(patch, table, map, node.output()->rank()) : nullptr;
  return table ? patch.add_like(node, {table, node.input(1)}) : nullptr;
}

}  // namespace

Value* absorb_into_weights(Patch& patch, const Node& node, const Affine& map) {
  if (node.outputs.size() != 1 || !node.output()->shape()) return nullptr;
  switch (node.op) {
    case Op::Conv:
    case Op::ConvTranspose:
      return into_convolution(patch, node, map);
    case Op::Gemm:
      return into_gemm(patch, node, map);
    case Op::MatMul:
      return into_matmul(patch, node, map);
    case Op::BatchNormalization:
    case Op::InstanceNormalization:
    case Op::GroupNormalization:
    case Op::LayerNormalization:
    case Op::RMSNormalization:
      return into_normalization(patch, node, map);
    case Op::Gather:
      return into_gather(patch, node, map);
    default:
      return nullptr;
  }
}

}  // namespace onnxslim
