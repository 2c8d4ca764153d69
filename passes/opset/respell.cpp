#include "passes/opset/respell.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/opset/moves.h"
#include "patterns/cleanup/elements.h"

namespace onnxslim {
namespace {

bool is_given(const Value* input) { return input && !(input->shape() && std::ranges::contains(*input->shape(), 0)); }

void set_op(Node& node, Op op) {
  node.op = op;
  node.type = info_of(op).name;
}

void set_text(Node& node, std::string_view name, std::string_view text) {
  set_attribute(node.attributes, name, std::string(text));
}

void only_equal_shapes(Node& node, Editor& /*editor*/, Way way) {
  const auto differs = [&](const Value* input) { return !have_same_shape(input, node.input(0)); };
  need(way == Way::Up || std::ranges::none_of(node.inputs(), differs), "its inputs may have to be broadcast");
}

void only_like_branches(Node& node, Editor& /*editor*/, Way way) {
  const auto are_alike = [](const Value* a, const Value* b) { return a->shape() && a->type.shape == b->type.shape; };
  need(way == Way::Up || std::ranges::equal(node.subgraph("then_branch")->outputs(),
                                            node.subgraph("else_branch")->outputs(), are_alike),
       "its branches may give different shapes");
}

// From opset 11 the upper bound wins where they cross.
void only_ordered_bounds(Node& node, Editor& /*editor*/, Way way) {
  const auto low = node.input(1) ? scalar_in(node.input(1)) : node.float_or("min", -INFINITY);
  const auto high = node.input(2) ? scalar_in(node.input(2)) : node.float_or("max", INFINITY);
  need(way == Way::Up || !low || !high || *low <= *high, "its lower bound is above its upper one");
}

void drop_spatial(Node& node, Editor& /*editor*/, Way /*way*/) {
  need(node.int_or("spatial", 1) == 1, "it has statistics for each position");
  remove_attribute(node.attributes, "spatial");
}

void only_inference(Node& node, Editor& /*editor*/, Way /*way*/) {
  need(std::ranges::count(node.outputs, nullptr) + 1 == std::ssize(node.outputs), "it is in training mode");
  node.outputs.resize(1);
}

void batched_scan(Node& /*node*/, Editor& /*editor*/, Way /*way*/) {
  need(false, "Scan has a batch axis in opset 8 only");
}

void unread_mask(Node& node, Editor& /*editor*/, Way /*way*/) {
  need(!node.output(1) || node.output(1)->uses().empty(), "its mask is defined from opset 12 only");
  node.outputs.resize(1);
}

void drop_training_mode(Node& node, Editor& /*editor*/, Way way) {
  if (way == Way::Down && scalar_in(node.input(2)) == 0) node.set_input(2, nullptr);
  if (way == Way::Down) remove_attribute(node.attributes, "seed");
}

void only_positive_k(Node& node, Editor& /*editor*/, Way way) {
  need(way == Way::Up || (scalar_in(node.input(1)) != 0 && node.int_or("k", 1) != 0), "it takes no elements");
}

void drop_unit_steps(Node& node, Editor& /*editor*/, Way way) {
  if (way == Way::Down && uniform_in(node.input(4)) == 1) node.set_input(4, nullptr);
}

void upsample_to_resize(Node& node, Editor& /*editor*/, Way way) {
  const TensorPtr& scales = node.input(1)->constant;
  need(way == Way::Up || (scales && std::ranges::none_of(scales->to_doubles(), [](double scale) { return scale < 1; })),
       "it may shrink an axis");
  set_op(node, way == Way::Up ? Op::Resize : Op::Upsample);
}

void scatter_to_elements(Node& node, Editor& /*editor*/, Way way) {
  set_op(node, way == Way::Up ? Op::ScatterElements : Op::Scatter);
}

// In opset 10 ONNX Runtime takes the nearest element below when it enlarges an axis, and the one above when it shrinks
// it.
std::string_view nearest_mode_for(const Value* scales) {
  if (!scales->constant) return "floor";
  const std::vector<double> numbers = scales->constant->to_doubles();
  if (std::ranges::all_of(numbers, [](double scale) { return scale >= 1; })) return "floor";
  need(std::ranges::all_of(numbers, [](double scale) { return scale <= 1; }), "it both enlarges and shrinks");
  return "ceil";
}

void resize_coordinates(Node& node, Editor& editor, Way way) {
  const bool nearest = node.string_or("mode", "nearest") == "nearest";
  if (way == Way::Up) {
    set_text(node, "coordinate_transformation_mode", "asymmetric");
    if (nearest) set_text(node, "nearest_mode", nearest_mode_for(node.input(1)));
    node.set_inputs({node.input(0), editor.constant(tensor_from_doubles(DType::Float, {0}, {})), node.input(1)});
    return;
  }
  need(is_given(node.input(2)) && node.input(2)->constant, "it has no constant scales");
  need(node.string_or("coordinate_transformation_mode", "") == "asymmetric" && node.string_or("mode", "") != "cubic" &&
           (!nearest || node.string_or("nearest_mode", "") == nearest_mode_for(node.input(2))),
       "its way of sampling came with opset 11");
  node.set_inputs({node.input(0), node.input(2)});
  std::erase_if(node.attributes, [](const Attribute& attribute) { return attribute.name != "mode"; });
}

void resize_optional_inputs(Node& node, Editor& editor, Way way) {
  need(node.string_or("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn",
       "its coordinate mode ends with opset 12");
  for (const size_t index : {1, 2}) {
    if (way == Way::Up && !is_given(node.input(index))) node.set_input(index, nullptr);
    if (way == Way::Down && !node.input(index))
      node.set_input(index, editor.constant(tensor_from_doubles(DType::Float, {0}, {})));
  }
}

void gemm_bias(Node& node, Editor& editor, Way way) {
  if (way == Way::Up || node.input(2)) return;
  need(is_numeric(node.input(0)->dtype()), "its element type is not known");
  node.set_input(2, editor.scalar(node.input(0)->dtype(), 0));
}

// Before opset 13 the operator takes in all axes from `axis` on.
void softmax_axis(Node& node, Editor& editor, Way way) {
  Value* x = node.input(0);
  const int64_t written = node.int_or("axis", way == Way::Up ? 1 : -1);
  set_attribute(node.attributes, "axis", written);
  const auto axis = x->shape() ? normalized_axis(written, x->rank()) : std::nullopt;
  if (written == -1 || (axis && product(std::span(*x->shape()).subspan(*axis + 1)) == 1)) return;
  if (way == Way::Up) {
    node.set_input(0, editor.add(Op::Flatten, {x}, {{"axis", written}}));
    set_attribute(node.attributes, "axis", int64_t{1});
    editor.append([&](Value* flat) { return editor.reshape_exactly(flat, editor.add(Op::Shape, {x})); });
    return;
  }
  need(axis.has_value(), "the rank of its input is not known");
  Ints swap(x->rank());
  std::ranges::iota(swap, 0);
  std::swap(swap[*axis], swap.back());
  node.set_input(0, editor.transpose(x, swap));
  set_attribute(node.attributes, "axis", x->rank() - 1);
  editor.append([&](Value* swapped) { return editor.transpose(swapped, swap); });
}

void per_tensor_only(Node& node, Editor& /*editor*/, Way way) {
  if (way == Way::Up) return;
  need(node.input(1)->shape() && product(*node.input(1)->shape()) == 1, "it has a scale for each channel");
  remove_attribute(node.attributes, "axis");
}

void drop_allowzero(Node& node, Editor& /*editor*/, Way way) {
  const auto target = way == Way::Down ? dims_in(node.input(1)) : std::nullopt;
  if (!target) return;
  const Shape* from = node.input(0)->shape();
  for (size_t axis = 0; axis < target->size(); ++axis) {
    const bool copies_itself = from && axis < from->size() && (*from)[axis] == (*target)[axis];
    if (!copies_itself && !provably_different((*target)[axis], 0)) return;
  }
  remove_attribute(node.attributes, "allowzero");
}

void shape_range(Node& node, Editor& editor, Way way) {
  if (way == Way::Up || node.attributes.empty()) return;
  const SliceAxis range{0, node.int_or("start", 0), node.int_or("end", Interval::kMax)};
  node.attributes.clear();
  editor.append([&](Value* shape) { return editor.slice(shape, {&range, 1}); });
}

void roi_coordinates(Node& node, Editor& /*editor*/, Way way) {
  constexpr std::string_view kName = "coordinate_transformation_mode";
  if (way == Way::Up) return set_text(node, kName, "output_half_pixel");
  need(node.string_or(kName, "") == "output_half_pixel", "its coordinate mode came with opset 16");
  remove_attribute(node.attributes, kName);
}

void split_count(Node& node, Editor& editor, Way way) {
  if (node.input(1)) return;
  if (way == Way::Up) return set_attribute(node.attributes, "num_outputs", int64_t{std::ssize(node.outputs)});
  const auto sizes = split_sizes(node);
  const auto numbers = sizes ? constants_of(*sizes) : std::nullopt;
  need(numbers || (sizes && sizes->front() == sizes->back()), "its last piece may be shorter than the others");
  if (numbers) node.set_input(1, editor.ints(*numbers));
  remove_attribute(node.attributes, "num_outputs");
}

void pad_axes(Node& node, Editor& editor, Way way) {
  const auto amounts = way == Way::Down && node.input(3) ? pad_amounts(node) : std::nullopt;
  if (const auto numbers = amounts ? constants_of(*amounts) : std::nullopt) {
    node.set_inputs({node.input(0), editor.ints(*numbers), node.input(2)});
  }
}

void dft_axis(Node& node, Editor& /*editor*/, Way way) {
  if (!node.input(2)) set_attribute(node.attributes, "axis", node.int_or("axis", way == Way::Up ? 1 : -2));
}

void grid_modes(Node& node, Editor& /*editor*/, Way way) {
  need(way == Way::Up || node.input(0)->rank() == 4, "its input may not have rank 4");
  const std::string mode(node.string_or("mode", "nearest"));
  if (mode != "nearest")
    set_text(node, "mode", way == Way::Up ? mode.substr(std::min<size_t>(2, mode.size())) : "bi" + mode);
}

// From opset 21 the scale and the bias have a number for each channel, not each group.
void group_parameters(Node& node, Editor& editor, Way way) {
  const int64_t groups = node.int_or("num_groups", 0);
  const auto channels = node.input(0)->rank() > 1 ? node.input(0)->shape()->at(1).constant() : std::nullopt;
  need(way == Way::Up && channels && groups > 0 && *channels < (1 << 24), "its number of channels is not known");
  Ints group_of(*channels);
  for (int64_t channel = 0; channel < *channels; ++channel) group_of[channel] = channel * groups / *channels;
  for (const size_t index : {1, 2}) node.set_input(index, editor.gather(node.input(index), editor.ints(group_of), 0));
}

// From opset 22 a window that starts in the end padding does not count.
void last_window(Node& node, Editor& /*editor*/, Way way) {
  if (way == Way::Up || node.int_or("ceil_mode", 0) == 0) return;
  const Ints kernel = node.ints_or("kernel_shape", {});
  const auto at = [&](std::string_view name, size_t index, int64_t absent) {
    const Ints list = node.ints_or(name, {});
    return index < list.size() ? list[index] : absent;
  };
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    need(provably_le(Dim(at("strides", axis, 1)) + at("pads", kernel.size() + axis, 0), kernel[axis]),
         "its last window may start in the padding");
  }
}

/// Any other difference between an opset and the one before it that schemas do not show.
struct Change {
  std::vector<Op> ops;
  int opset;
  void (*apply)(Node&, Editor&, Way);
};

const std::vector<Change>& changes() {
  static const std::vector<Change> kChanges = {
      {{Op::Max, Op::Min, Op::Sum, Op::Mean}, 8, only_equal_shapes},
      {{Op::BatchNormalization}, 9, drop_spatial},
      {{Op::Scan}, 9, batched_scan},
      {{Op::Dropout}, 10, unread_mask},
      {{Op::Slice}, 10, drop_unit_steps},
      {{Op::TopK}, 10, only_positive_k},
      {{Op::Upsample, Op::Resize}, 10, upsample_to_resize},
      {{Op::Resize}, 11, resize_coordinates},
      {{Op::Scatter, Op::ScatterElements}, 11, scatter_to_elements},
      {{Op::Gemm}, 11, gemm_bias},
      {{Op::If}, 11, only_like_branches},
      {{Op::Clip}, 11, only_ordered_bounds},
      {{Op::Dropout}, 12, unread_mask},
      {{Op::Dropout}, 12, drop_training_mode},
      {{Op::Resize}, 13, resize_optional_inputs},
      {{Op::Softmax, Op::LogSoftmax, Op::Hardmax}, 13, softmax_axis},
      {{Op::QuantizeLinear, Op::DequantizeLinear}, 13, per_tensor_only},
      {{Op::BatchNormalization}, 14, only_inference},
      {{Op::Reshape}, 14, drop_allowzero},
      {{Op::Shape}, 15, shape_range},
      {{Op::RoiAlign}, 16, roi_coordinates},
      {{Op::Split}, 18, split_count},
      {{Op::Pad}, 18, pad_axes},
      {{Op::DFT}, 20, dft_axis},
      {{Op::GridSample}, 20, grid_modes},
      {{Op::GroupNormalization}, 21, group_parameters},
      {{Op::MaxPool, Op::AveragePool, Op::LpPool}, 22, last_window},
  };
  return kChanges;
}

// Negative axes came with opset 11.
void count_axes_from_front(Node& node) {
  for (Attribute& attribute : node.attributes) {
    if (attribute.name != "axis" && attribute.name != "axes") continue;
    auto* list = std::get_if<Ints>(&attribute.value);
    auto* one = std::get_if<int64_t>(&attribute.value);
    for (int64_t& axis : list ? std::span(*list) : std::span(one, one ? 1 : 0)) {
      if (axis >= 0 || node.op == Op::OneHot) continue;
      need(node.input(0)->rank() >= 0, "the rank of its input is not known");
      axis += node.input(0)->rank() + (node.op == Op::Unsqueeze && list ? std::ssize(*list) : 0);
    }
  }
}

void cross(Node& node, Editor& editor, int opset, Way way) {
  for (const Change& change : changes()) {
    if (change.opset == opset && std::ranges::contains(change.ops, node.op)) change.apply(node, editor, way);
  }
  move_parameters(node, editor, opset, way);
}

}  // namespace

void respell(Node& node, int from, int to) {
  Editor editor(node, to);
  for (int opset = from + 1; opset <= to; ++opset) cross(node, editor, opset, Way::Up);
  for (int opset = from; opset > to; --opset) cross(node, editor, opset, Way::Down);
  if (to < 11) count_axes_from_front(node);
  Values inputs = node.inputs();
  while (node.op != Op::Loop && !inputs.empty() && !inputs.back()) inputs.pop_back();
  if (inputs.size() != node.inputs().size()) node.set_inputs(std::move(inputs));
  if (to < from) fit_to_schema(node, from, to);
}

}  // namespace onnxslim
