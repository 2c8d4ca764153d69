// Gather and ScatterND by indices that are known.
#include <algorithm>

#include "lib/limits.h"
#include "patterns/cleanup/elements.h"
#include "patterns/cleanup/pieces.h"
#include "patterns/layout/chain.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

Verdict remove_idle_gather(Node& root, Patch& patch) {
  Value* x = root.input(0);
  const Value* indices = root.input(1);
  const std::optional<int64_t> axis = axis_of(root, 0);
  if (!axis || !indices->shape() || !root.output()->shape()) return refuse("a rank is unknown");
  if (product(*indices->shape()) != (*x->shape())[*axis] || !is_ramp(indices)) {
    return refuse("it is not proved to take every entry in order");
  }
  return patch.replace_root(patch.reshape(x, *root.output()->shape()));
}

Verdict gather_from_ramp(Node& root, Patch& patch) {
  Value* indices = root.input(1);
  if (root.input(0)->rank() != 1 || !is_ramp(root.input(0))) return refuse("it does not read 0, 1, 2 and so on");
  if (!provably_nonnegative(indices->type.low)) return refuse("an index may be negative");
  return patch.replace_root(patch.cast(indices, root.output()->dtype()));
}

Verdict merge_gathers(Node& root, Patch& patch) {
  const Node* first = made_by(root.input(0), Op::Gather);
  if (!first || !first->input(1)->constant || !root.input(1)->constant)
    return refuse("it is not the second of two Gathers by constants");
  const std::optional<int64_t> inner = axis_of(*first, 0);
  const std::optional<int64_t> outer = axis_of(root, 0);
  if (!inner || !outer || *outer < *inner || *outer >= *inner + first->input(1)->rank())
    return refuse("they pick along different axes");
  Value* indices = patch.gather(first->input(1), root.input(1), *outer - *inner);
  return patch.replace_root(patch.gather(first->input(0), indices, *inner));
}

Verdict gather_by_single_indices(Node& root, Patch& patch) {
  Value* tuples = root.input(1);
  if (root.int_or("batch_dims", 0) != 0 || tuples->rank() < 1 || tuples->shape()->back() != 1) {
    return refuse("it indexes more than the first axis");
  }
  const Node* view = layout_maker(tuples);
  if (!view || !is_view(*view)) return refuse("no view gives its indices their last axis");
  Value* indices = patch.reshape(view->input(0), Shape(tuples->shape()->begin(), tuples->shape()->end() - 1));
  const Shape* shape = root.input(0)->shape();
  if (!shape || shape->empty() || !provably_positive(product(std::span(*shape).subspan(1)))) {
    return refuse("its rows may be empty, and then only Gather checks the indices");
  }
  return patch.replace_root(indices ? patch.gather(root.input(0), indices, 0) : nullptr);
}

Verdict gather_before_slice(Node& root, Patch& patch) {
  const Node* slice = made_by(root.input(1), Op::Slice);
  const std::optional<int64_t> axis = axis_of(root, 0);
  if (!slice || !slice->input(0)->constant || !root.input(0)->constant || !axis || patch.opset() < 10) {
    return refuse("it does not index a constant by a Slice of a constant");
  }
  const auto cuts = slice_axes(*slice);
  Value* table = cuts ? patch.gather(root.input(0), slice->input(0), *axis) : nullptr;
  if (!table || !table->constant) return refuse("an index is out of range, or the Slice's axes are unknown");
  Ints axes;
  for (const SliceAxis& cut : *cuts) axes.push_back(*axis + cut.axis);
  Values inputs = slice->inputs();
  inputs.resize(std::max<size_t>(inputs.size(), 4));
  inputs[0] = table;
  inputs[3] = patch.constant(tensor_from_ints(inputs[1]->dtype(), {std::ssize(axes)}, axes));
  return patch.replace_root(typed_like(patch.add(Op::Slice, inputs), root.output()));
}

/// The dims of `view` that stand where `x` has `axis`, if the others are those of `x`.
std::optional<Ints> dims_in_place_of(const Value& x, int64_t axis, const Value& view) {
  const int64_t after = x.rank() - axis - 1;
  if (view.rank() < axis + after) return std::nullopt;
  const std::span from = *x.shape();
  const std::span to = *view.shape();
  if (!std::ranges::equal(from.first(axis), to.first(axis)) || !std::ranges::equal(from.last(after), to.last(after)))
    return std::nullopt;
  return constants_of(to.subspan(axis, to.size() - axis - after));
}

Verdict view_by_indices(Node& root, Patch& patch) {
  const Node* gather = made_by(root.input(0), Op::Gather);
  const std::optional<Piece> piece = made_by(root.input(0), Op::Slice) ? piece_in(root.input(0)) : std::nullopt;
  if (root.input(0)->type.contents) return refuse("it reads sizes");
  TensorPtr indices = gather ? gather->input(1)->constant : nullptr;
  if (piece && piece->count == 1) {
    const std::optional<int64_t> index =
        (piece->first.is_constant() ? piece->first : piece->first - piece->size()).constant();
    if (index) indices = tensor_from_ints(DType::Int64, {}, Ints{*index});
  }
  if (!indices) return refuse("it reads no Gather by a constant, and no Slice of one entry");
  Value* x = root.input(0)->producer->input(0);
  const std::optional<int64_t> axis =
      gather ? axis_of(*gather, 0) : piece.transform([](const Piece& p) { return p.axis; });
  const std::optional<Ints> dims = axis ? dims_in_place_of(*x, *axis, *root.output()) : std::nullopt;
  if (!dims || product(to_shape(*dims)) != indices->count()) return refuse("it changes other axes too");
  return patch.replace_root(patch.gather(x, patch.constant(reshaped(*indices, *dims)), *axis));
}

/// Whether the index tuples name every position of these dims once, in row-major order.
bool covers_in_order(const Tensor& tuples, const Ints& dims) {
  if (product(to_shape(dims)) * std::ssize(dims) != tuples.count() || tuples.count() > kMaxFoldElements) return false;
  const Ints indices = tuples.to_ints();
  Ints position(dims.size());
  for (size_t at = 0; at < indices.size(); at += dims.size()) {
    if (!std::ranges::equal(position, std::span(indices).subspan(at, dims.size()))) return false;
    for (size_t axis = dims.size(); axis-- > 0;) {
      position[axis] = (position[axis] + 1) % dims[axis];
      if (position[axis] > 0) break;
    }
  }
  return true;
}

Verdict remove_full_scatter(Node& root, Patch& patch) {
  const Shape* shape = root.input(0)->shape();
  const Value* indices = root.input(1);
  if (root.string_or("reduction", "none") != "none") return refuse("it combines the updates with the data");
  const std::optional<int64_t> depth = indices->rank() > 0 ? indices->shape()->back().constant() : std::nullopt;
  if (!shape || !depth || *depth < 1 || *depth > std::ssize(*shape)) return refuse("a shape is unknown");
  const std::optional<Ints> dims = constants_of(std::span(*shape).first(*depth));
  const bool is_full = *depth == 1 ? product(*indices->shape()) == shape->front() && is_ramp(indices)
                                   : dims && indices->constant && covers_in_order(*indices->constant, *dims);
  return is_full ? patch.replace_root(patch.reshape(root.input(2), *shape))
                 : refuse("it is not proved to overwrite everything in order");
}

}  // namespace

Patterns gather_patterns() {
  return {
      {"IdleGather", {Op::Gather}, remove_idle_gather, "Gather(x, Range(n)) = x along an axis of size n"},
      {"GatherFromRange", {Op::Gather}, gather_from_ramp, "Gather(Range(n), i) = i where i >= 0"},
      {"GatherChain",
       {Op::Gather},
       merge_gathers,
       "Gather(Gather(x, i), j) = Gather(x, Gather(i, j)) for constant indices"},
      {"GatherNDAsGather", {Op::GatherND}, gather_by_single_indices, "GatherND(x, Unsqueeze(i, -1)) = Gather(x, i)"},
      {"GatherBySlice",
       {Op::Gather},
       gather_before_slice,
       "Gather(w, Slice(i)) = Slice(Gather(w, i)) for constant w and i"},
      {"ViewOfGather", ops_of_kind(OpKind::View), view_by_indices,
       "Reshape(Gather(x, i)) = Gather(x, Reshape(i)); Squeeze(x[i : i + 1]) = x[i]"},
      {"FullScatter", {Op::ScatterND}, remove_full_scatter, "ScatterND(x, every index, y) = y"},
  };
}

}  // namespace onnxslim
