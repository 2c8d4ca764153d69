#include "patterns/layout/axis_moves.h"

#include <algorithm>

#include "lib/ops/permutation.h"

namespace onnxslim {
namespace {

bool is_softmax(const Node& node) {
  return node.op == Op::Softmax || node.op == Op::LogSoftmax || node.op == Op::Hardmax;
}

bool is_empty_or_absent(const Value* list) { return !list || (list->rank() == 1 && list->shape()->front() == 0); }

// Runtimes resize channels-first pictures best, and in some modes only those.
bool resizes_channels_first(const Node& node, const Ints& perm, int opset) {
  if (opset < 11 || perm.size() < 3 || node.find<Ints>("axes") || !node.output()->shape()) return false;
  if (node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize") return false;
  const Ints old_axis = inverse(perm);
  const Value* scales = node.input(2);
  if (!is_empty_or_absent(scales)) {
    if (!scales->constant || scales->constant->count() != std::ssize(perm)) return false;
    const std::vector<double> factors = scales->constant->to_doubles();
    return factors[old_axis[0]] == 1 && factors[old_axis[1]] == 1;
  }
  const auto is_kept = [&](int64_t axis) { return (*node.input(0)->shape())[axis] == (*node.output()->shape())[axis]; };
  return is_kept(old_axis[0]) && is_kept(old_axis[1]);
}

class Mover {
 public:
  Mover(Patch& patch, const Node& node, Values inputs, const Ints& perm)
      : patch_(patch), node_(node), inputs_(std::move(inputs)), attributes_(node.attributes), perm_(perm) {}

  Values add() {
    if (node_.op == Op::ArgMax || node_.op == Op::ArgMin || node_.op == Op::Concat || node_.op == Op::Split ||
        node_.op == Op::Gather || is_softmax(node_)) {
      set_attribute(attributes_, "axis", perm_[*axis_of(node_, is_softmax(node_) ? -1 : 0)]);
    } else if (reduces(node_)) {
      set_axes(reduction_of(node_)->axes, 1, node_.op == Op::ReduceSum ? 13 : 18);
    } else if (node_.op == Op::Squeeze) {
      set_axes(*squeeze_axes(node_), 1, 13);
    } else if (node_.op == Op::Slice) {
      Ints axes;
      for (const std::vector<SliceAxis> cuts = *slice_axes(node_); const SliceAxis& cut : cuts)
        axes.push_back(cut.axis);
      set_axes(axes, 3, 10);
    } else if (node_.op == Op::Pad) {
      move_pads();
    } else if (node_.op == Op::Tile) {
      reorder_list(1, inverse(perm_));
    } else if (node_.op == Op::Resize) {
      reorder_list(is_empty_or_absent(node_.input(2)) ? 3 : 2, inverse(perm_));
    }
    return patch_.add_like(node_, inputs_, attributes_);
  }

 private:
  void set_axes(const Ints& old_axes, size_t input, int input_since) {
    const Ints axes = permuted(perm_, old_axes);
    if (patch_.opset() < input_since) return set_attribute(attributes_, "axes", axes);
    const DType dtype = node_.op == Op::Slice ? node_.input(1)->dtype() : DType::Int64;
    inputs_.resize(std::max(inputs_.size(), input + 1));
    inputs_[input] = patch_.constant(tensor_from_ints(dtype, {std::ssize(axes)}, axes));
  }

  void reorder_list(size_t input, const Ints& order) {
    inputs_[input] = patch_.gather(node_.input(input), patch_.ints(order), 0);
  }

  void move_pads() {
    if (node_.input(3)) return set_axes(*normalized_axes(*ints_in(node_.input(3)), std::ssize(perm_)), 3, 18);
    Ints order = inverse(perm_);
    for (const int64_t axis : inverse(perm_)) order.push_back(axis + std::ssize(perm_));
    if (node_.input(1)) return reorder_list(1, order);
    set_attribute(attributes_, "pads", permuted(*node_.find<Ints>("pads"), order));
  }

  Patch& patch_;
  const Node& node_;
  Values inputs_;
  Attributes attributes_;
  const Ints& perm_;
};

}  // namespace

bool reduces(const Node& node) {
  return info_of(node.op).kind == OpKind::Reduction || node.op == Op::ArgMax || node.op == Op::ArgMin;
}

bool is_data_input(const Node& node, size_t index) {
  if (node.op == Op::MatMul && index == 1) return !works_on_rows(node);
  return index == 0 || node.op == Op::Concat || node.op == Op::GatherElements ||
         info_of(node.op).kind == OpKind::Broadcasting;
}

bool works_on_rows(const Node& node) {
  const auto is_row = [](const Value* operand) { return !operand || operand->rank() == 0 || operand->rank() == 1; };
  if (node.op == Op::MatMul) return node.input(1)->rank() == 2;
  if (node.op != Op::LayerNormalization && node.op != Op::RMSNormalization) return false;
  return node.outputs.size() == 1 && axis_of(node, -1) == node.input(0)->rank() - 1 && is_row(node.input(1)) &&
         is_row(node.input(2));
}

int64_t batch_axes(const Node& node, int opset) {
  if (node.op >= Op::Other || !node.input(0) || !node.output() || !node.output()->shape()) return 0;
  const int64_t rank = node.input(0)->rank();
  if (is_elementwise(node.op)) return node.output()->rank();
  if (works_on_rows(node)) return rank - 1;
  if (is_softmax(node)) return axis_of(node, opset < 13 ? 1 : -1).value_or(0);
  if (reduces(node)) {
    const std::optional<Reduction> reduction = reduction_of(node);
    return reduction && !reduction->axes.empty() ? reduction->axes.front() : 0;
  }
  switch (node.op) {
    case Op::Gemm:  // As MatMul and Add, if it has no factors of its own.
      return node.int_or("transA", 0) == 0 && node.float_or("alpha", 1) == 1 && node.float_or("beta", 1) == 1 &&
             node.input(1)->constant && (!node.input(2) || node.input(2)->rank() == 0 || node.input(2)->rank() == 1);
    case Op::MatMul:
      return rank == node.input(1)->rank() ? rank - 2 : 0;
    case Op::Concat:
    case Op::GatherElements:
    case Op::Split:
      return axis_of(node, 0).value_or(0);
    case Op::Transpose: {
      const Ints perm = transpose_perm(node).value_or(Ints());
      return std::ranges::mismatch(perm, identity_perm(std::ssize(perm))).in1 - perm.begin();
    }
    default:
      return 0;
  }
}

Values add_rebatched(Patch& patch, const Node& node, Values inputs, int64_t added) {
  Ints new_axis = identity_perm(node.input(0)->rank());
  for (int64_t& axis : new_axis) axis += added;
  if (added == 0 || is_elementwise(node.op) || node.op == Op::MatMul)
    return patch.add_like(node, inputs, node.attributes);
  if (node.op == Op::Gemm) {
    Value* weight = node.int_or("transB", 0) == 0 ? inputs[1] : patch.transpose(inputs[1], {1, 0});
    Value* product = patch.add(Op::MatMul, {inputs[0], weight});
    return {node.input(2) ? patch.add(Op::Add, {product, inputs[2]}) : product};
  }
  if (node.op == Op::Transpose) {
    const Ints moved = permuted(new_axis, *transpose_perm(node));
    Ints perm = identity_perm(std::ssize(moved) + added);
    const int64_t tail = std::ssize(moved) - batch_axes(node, patch.opset());
    std::copy(moved.end() - tail, moved.end(), perm.end() - tail);
    return patch.add_like(node, inputs, {{"perm", perm}});
  }
  if (reduces(node) && node.op != Op::ArgMax && node.op != Op::ArgMin) {
    // Axes counted from the end stay right, and are what later tools expect in a normalization.
    const auto written = list_parameter(node, "axes", 1);
    if (written && std::ranges::all_of(*written, [](Dim axis) { return provably_lt(axis, 0); })) {
      return patch.add_like(node, inputs, node.attributes);
    }
    return add_moved(patch, node, std::move(inputs), new_axis);
  }
  Attributes attributes = node.attributes;
  const int64_t fallback = is_softmax(node) && patch.opset() < 13 ? 1 : -int{is_softmax(node) || works_on_rows(node)};
  if (const int64_t axis = node.int_or("axis", fallback); axis >= 0) set_attribute(attributes, "axis", axis + added);
  return patch.add_like(node, inputs, attributes);
}

std::optional<Ints> result_perm(const Node& node, const Ints& perm, int opset) {
  const auto same_if = [&](bool can_move) { return can_move ? std::optional(perm) : std::nullopt; };
  if (node.op >= Op::Other) return std::nullopt;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    if (is_data_input(node, index) && !(node.input(index) && node.input(index)->shape())) return std::nullopt;
  }
  const int64_t rank = std::ssize(perm);
  if (is_elementwise(node.op)) return same_if(node.output()->rank() == rank);
  if (node.input(0)->rank() != rank) return std::nullopt;
  if (works_on_rows(node)) return same_if(perm.back() == rank - 1);
  if (is_softmax(node)) return same_if(opset >= 13 && axis_of(node, -1));
  if (reduces(node)) {
    const std::optional<Reduction> reduction = reduction_of(node);
    if (!reduction || reduction->axes.empty()) return std::nullopt;
    return reduction->keepdims ? perm : without_axes(perm, reduction->axes);
  }
  switch (node.op) {
    case Op::Concat:
      return same_if(node.output()->rank() == rank && axis_of(node, 0));
    case Op::Split:
      return same_if(axis_of(node, 0) && !std::ranges::contains(node.outputs, nullptr));
    case Op::Slice:
      return same_if(slice_axes(node).has_value());
    case Op::Pad:
      return same_if(pad_amounts(node).has_value());
    case Op::Tile:
      return same_if(node.output()->rank() == rank);
    case Op::Resize:
      return same_if(resizes_channels_first(node, perm, opset));
    case Op::Gather:
      if (!axis_of(node, 0)) return std::nullopt;
      return node.input(1)->rank() == 0 ? without_axes(perm, {*axis_of(node, 0)}) : same_if(node.input(1)->rank() == 1);
    case Op::Squeeze:
      return squeeze_axes(node).and_then(
          [&](const Ints& axes) { return axes.empty() ? std::nullopt : std::optional(without_axes(perm, axes)); });
    case Op::Unsqueeze:
      return unsqueeze_axes(node).transform([&](const Ints& axes) { return with_axes(perm, axes); });
    default:
      return std::nullopt;
  }
}

Values add_moved(Patch& patch, const Node& node, Values inputs, const Ints& perm) {
  return Mover(patch, node, std::move(inputs), perm).add();
}

}  // namespace onnxslim
