// Operators that give back their input.
#include <algorithm>

#include "patterns/cleanup/elements.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

bool is_read(const Value* value) { return value && !value->uses().empty(); }

bool all_are(const Ints& numbers, int64_t wanted) { return std::ranges::count(numbers, wanted) == std::ssize(numbers); }

Verdict remove_identity(Node& root, Patch& patch) {
  const size_t parts = root.op == Op::Split ? root.outputs.size() : root.inputs().size();
  return parts == 1 ? patch.replace_root(root.input(0)) : refuse("it has several parts");
}

Verdict remove_dropout(Node& root, Patch& patch) {
  if (root.input(2) && fill_of(root.input(2)) != 0) return refuse("it may be in training mode");
  if (is_read(root.output(1))) return refuse("its mask is read");
  return patch.replace_root(root.input(0));
}

Verdict remove_idle_slice(Node& root, Patch& patch) {
  const auto axes = slice_axes(root);
  if (!axes || !have_same_shape(root.input(0), root.output())) return refuse("it is not proved to take every element");
  const auto reverses = [&](const SliceAxis& axis) {
    return axis.step < 0 && !provably_le((*root.output()->shape())[axis.axis], 1);
  };
  return std::ranges::any_of(*axes, reverses) ? refuse("it reverses an axis") : patch.replace_root(root.input(0));
}

Verdict remove_idle_pad(Node& root, Patch& patch) {
  const auto written = list_parameter(root, "pads", 1);
  const std::optional<Ints> amounts = written ? constants_of(*written) : std::nullopt;
  return amounts && all_are(*amounts, 0) ? patch.replace_root(root.input(0))
                                         : refuse("its amounts are not proved to be 0");
}

Verdict remove_idle_expand(Node& root, Patch& patch) {
  Value* x = root.input(0);
  if (root.op == Op::Tile && fill_of(root.input(1)) == 1) return patch.replace_root(x);
  if (!lacks_only_leading_ones(x, root.output())) return refuse("it may repeat elements");
  return patch.replace_root(patch.reshape(x, *root.output()->shape()));
}

Verdict remove_idle_resize(Node& root, Patch& patch) {
  const std::string_view mapping = root.string_or("coordinate_transformation_mode", "");
  if (mapping.starts_with("tf_")) return refuse("it shifts or crops");
  const Value* scales = root.input(root.op == Op::Resize && patch.opset() > 10 ? 2 : 1);
  const bool keeps_sizes = root.input(3) && have_same_shape(root.input(0), root.output()) &&
                           root.string_or("keep_aspect_ratio_policy", "stretch") == "stretch";
  return keeps_sizes || uniform_in(scales) == 1 ? patch.replace_root(root.input(0)) : refuse("it may change a size");
}

Verdict remove_idle_pool(Node& root, Patch& patch) {
  if (!all_are(root.ints_or("kernel_shape", {0}), 1) || !all_are(root.ints_or("strides", {}), 1) ||
      !all_are(root.ints_or("pads", {}), 0)) {
    return refuse("it has a window, a stride or padding");
  }
  return is_read(root.output(1)) ? refuse("its indices are read") : patch.replace_root(root.input(0));
}

Verdict remove_idle_reduction(Node& root, Patch& patch) {
  Value* x = root.input(0);
  const std::optional<Reduction> reduction = reduction_of(root);
  if (!reduction || !std::ranges::all_of(reduction->axes, [&](int64_t axis) { return (*x->shape())[axis] == 1; })) {
    return refuse("an axis that it reduces is not proved to have size 1");
  }
  return patch.replace_root(reduction->keepdims ? x : patch.squeeze(x, reduction->axes));
}

Verdict remove_zero_state(Node& root, Patch& patch) {
  constexpr size_t kHiddenState = 5;
  constexpr size_t kCellState = 6;
  Values inputs = root.inputs();
  for (const size_t state : {kHiddenState, kCellState}) {
    if (fill_of(root.input(state)) == 0) inputs[state] = nullptr;
  }
  if (inputs == root.inputs()) return refuse("no initial state is proved to be zero");
  while (inputs.back() == nullptr) inputs.pop_back();
  return replace_outputs(patch, root, patch.add_like(root, inputs, root.attributes));
}

}  // namespace

Patterns no_op_patterns() {
  return {
      {"Identity",
       {Op::Identity, Op::Concat, Op::Split, Op::Sum, Op::Mean, Op::Min, Op::Max},
       remove_identity,
       "Identity(x) = x, as is a Concat, Split, Sum, Mean, Min or Max of one tensor"},
      {"InferenceDropout", {Op::Dropout}, remove_dropout, "Dropout(x) = x outside training"},
      {"IdleSlice", {Op::Slice}, remove_idle_slice, "Slice(x) = x where it takes every element in order"},
      {"IdlePad", {Op::Pad}, remove_idle_pad, "Pad(x, 0) = x"},
      {"IdleExpand", {Op::Expand, Op::Tile}, remove_idle_expand, "Expand(x) = Tile(x) = x where they repeat nothing"},
      {"IdleResize", {Op::Resize, Op::Upsample}, remove_idle_resize, "Resize(x) = x at scale 1"},
      {"IdlePool", {Op::MaxPool, Op::AveragePool}, remove_idle_pool, "Pool(x) = x for a window and strides of 1"},
      {"IdleReduction",
       {Op::ReduceSum, Op::ReduceMean, Op::ReduceProd, Op::ReduceMin, Op::ReduceMax},
       remove_idle_reduction,
       "Reduce(x) = x over axes of size 1"},
      {"ZeroInitialState",
       {Op::LSTM, Op::GRU, Op::RNN},
       remove_zero_state,
       "LSTM(x, state = 0) = LSTM(x), as for GRU and RNN"},
  };
}

}  // namespace onnxslim
