// A fixed rearrangement of static axes, such as a roll, a window partition or a channel shuffle, as one Gather.
#include <algorithm>

#include "lib/ops/permutation.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

constexpr size_t kMaxSteps = 12;
constexpr int64_t kMaxIndices = 16384;
// Gather copies block by block, which is slower than a Transpose when the blocks are short.
constexpr int64_t kShortestBlock = 16;

// A node that rearranges `source`. It moves only blocks of `inner` elements, and alike in each of `outer` parts.
struct Step {
  const Node* node = nullptr;
  Value* source = nullptr;
  Dim outer;
  Dim inner;
  int64_t nodes = 1;
};

Step step_on_axes(const Node& node, Value* source, int64_t first, int64_t last) {
  const std::span<const Dim> dims = *source->shape();
  return {&node, source, product(dims.first(first)), product(dims.subspan(last + 1))};
}

// The axes that a Split, or a Slice with constant bounds, cuts.
std::optional<Ints> cut_axes(const Node& cut) {
  if (cut.op == Op::Split) return axis_of(cut, 0).transform([](int64_t axis) { return Ints{axis}; });
  const auto is_constant = [](const Value* input) { return !input || input->constant; };
  const auto slices = cut.op == Op::Slice ? slice_axes(cut) : std::nullopt;
  if (!slices || slices->empty() || !std::all_of(cut.inputs().begin() + 1, cut.inputs().end(), is_constant)) return {};
  Ints axes;
  for (const SliceAxis& slice : *slices) axes.push_back(slice.axis);
  return axes;
}

std::optional<Step> joining_step(const Node& concat) {
  const std::optional<int64_t> axis = axis_of(concat, 0);
  const Node* first = concat.input(0)->producer;
  if (!axis || !first || !first->input(0) || !first->input(0)->shape()) return std::nullopt;
  Value* source = first->input(0);
  Ints axes;
  std::vector<const Node*> cuts;
  for (const Value* part : concat.inputs()) {
    const Node* cut = part->producer;
    const auto own =
        cut && cut->input(0) == source && part->shape() && part->only_reader() ? cut_axes(*cut) : std::nullopt;
    if (!own) return std::nullopt;
    axes.append_range(*own);
    if (!std::ranges::contains(cuts, cut)) cuts.push_back(cut);
  }
  if (cuts.size() != source->uses().size() || product(*source->shape()) != product(*concat.output()->shape()))
    return {};
  // Parts laid side by side along an axis that none of them cuts keep that axis whole.
  Step step = step_on_axes(concat, source, std::min(*axis, std::ranges::min(axes)),
                           std::max(*axis - 1, std::ranges::max(axes)));
  step.nodes += std::ssize(cuts);
  return step;
}

std::optional<Step> step_before(const Value& value) {
  const Node* node = value.producer;
  if (!node || node->contradictory || !value.shape()) return std::nullopt;
  if (node->op == Op::Concat) return joining_step(*node);
  if (node->op == Op::Gather) {
    const std::optional<int64_t> axis = axis_of(*node, 0);
    if (!axis || !node->input(1)->constant || product(*node->input(0)->shape()) != product(*value.shape())) return {};
    return step_on_axes(*node, node->input(0), *axis, *axis);
  }
  const auto reordering = layout_maker(&value) ? reordering_of({node}) : std::nullopt;
  if (!reordering) return std::nullopt;
  if (reordering->keeps_order()) return Step{.node = node, .source = node->input(0)};
  const Ints& perm = reordering->perm();
  return Step{node, node->input(0), perm.front() == 0 ? reordering->factors().front() : 1,
              perm.back() == std::ssize(perm) - 1 ? reordering->factors().back() : 1};
}

// The larger of two sizes is a multiple of the other. An unknown one asks for nothing.
Dim common_divisor(Dim a, Dim b) {
  if (!a.known() || !b.known()) return a.known() ? a : b;
  if (exact_div(a, b).known()) return b;
  return exact_div(b, a).known() ? a : 1;
}

// The tensor as `outer` parts of `middle` blocks of `inner` elements.
struct Frame {
  Dim outer;
  Dim middle;
  Dim inner;

  // The share that each axis has in one of the three.
  std::optional<Shape> share(const Shape& shape, int64_t part) const {
    const auto factors = common_factors(shape, {outer, middle, inner});
    if (!factors) return std::nullopt;
    Shape sizes(shape.size(), 1);
    for (const CommonFactor& factor : *factors) {
      if (factor.second == part) sizes[factor.first] = factor.size;
    }
    return sizes;
  }

  Shape long_axes(const Shape& shape, int64_t part) const {
    Shape sizes = share(shape, part).value_or(Shape{std::array{outer, middle, inner}[part]});
    std::erase(sizes, Dim(1));
    return sizes;
  }
};

// Does the step to the blocks' indices. They are a constant, so the patch computes it at once.
Value* follow(Patch& patch, const Step& step, const Frame& frame, Value* indices) {
  const Node& node = *step.node;
  if (!step.outer.known()) return indices;
  const auto reordering = node.op == Op::Transpose ? reordering_of({&node}) : std::nullopt;
  const std::optional<Shape> shape = frame.share(reordering ? reordering->factors() : *step.source->shape(), 1);
  Value* laid_out = shape ? patch.reshape(indices, *shape) : nullptr;
  if (laid_out == nullptr) return nullptr;
  if (reordering) return patch.transpose(laid_out, reordering->perm());
  if (node.op == Op::Gather) return patch.gather(laid_out, node.input(1), *axis_of(node, 0));
  Values parts;
  for (const Value* part : node.inputs()) {
    const Node& cut = *part->producer;
    Values inputs = cut.inputs();
    inputs[0] = laid_out;
    parts.push_back(
        patch.add_like(cut, inputs, cut.attributes)[std::ranges::find(cut.outputs, part) - cut.outputs.begin()]);
  }
  return patch.concat(parts, *axis_of(node, 0));
}

struct Candidate {
  std::vector<Step> steps;
  Frame frame;
  Shape gathered;  // What the Gather reads.
  int64_t axis = 0;
  Shape indices;
  int64_t gain = 0;
};

// Tries the axes around the blocks as the source has them, and as the result does.
void consider(const std::vector<Step>& steps, const Frame& frame, const Shape& result, Candidate& best) {
  const Shape& source = *steps.front().source->shape();
  int64_t nodes = 0;
  for (const Step& step : steps) nodes += step.nodes;
  for (const Shape* model : {&source, &result}) {
    const std::span<const Dim> dims = *model;
    for (size_t first = 0; first <= dims.size(); ++first) {
      const Shape before = product(dims.first(first)) == frame.outer ? Shape(dims.begin(), dims.begin() + first)
                                                                     : frame.long_axes(*model, 0);
      const Shape after = frame.long_axes(*model, 2);
      Candidate candidate{.frame = frame, .gathered = before, .axis = std::ssize(before), .indices = {frame.middle}};
      candidate.gathered.push_back(frame.middle);
      candidate.gathered.append_range(after);
      const bool fits = result.size() > before.size() + after.size() &&
                        std::equal(before.begin(), before.end(), result.begin()) &&
                        std::equal(after.rbegin(), after.rend(), result.rbegin());
      if (fits) candidate.indices.assign(result.begin() + std::ssize(before), result.end() - std::ssize(after));
      candidate.gain = nodes - 1 - int{candidate.gathered != source} - int{!fits};
      candidate.steps = steps;
      if (candidate.gain > best.gain) best = std::move(candidate);
    }
  }
}

// Any chain of rearrangements of static axes = Gather(x, indices)
Verdict shuffle_as_gather(Node& root, Patch& patch) {
  std::vector<Step> steps;
  Frame frame;
  Candidate best;
  for (const Value* value = root.output(); steps.size() < kMaxSteps;) {
    const std::optional<Step> step = step_before(*value);
    if (!step) break;
    steps.insert(steps.begin(), *step);
    frame.outer = common_divisor(frame.outer, step->outer);
    frame.inner = common_divisor(frame.inner, step->inner);
    frame.middle = exact_div(product(*value->shape()), frame.outer * frame.inner);
    const bool is_small =
        frame.middle.is_constant() && frame.middle.offset() > 1 && frame.middle.offset() <= kMaxIndices;
    if (is_small && !provably_lt(frame.inner, kShortestBlock)) consider(steps, frame, *root.output()->shape(), best);
    value = step->source;
    if (std::ssize(value->uses()) != std::max<int64_t>(step->nodes - 1, 1)) break;
  }
  if (best.gain == 0) return refuse("no longer rearrangement of static axes, in blocks, ends here");

  const int64_t count = best.frame.middle.offset();
  Value* indices = patch.constant(tensor_from_ints(DType::Int32, {count}, identity_perm(count)));
  Chain lenders;
  for (const Step& step : best.steps) {
    if (indices) indices = follow(patch, step, best.frame, indices);
    if (step.node->op == Op::Reshape) lenders.push_back(step.node);
  }
  indices = patch.reshape(indices, best.indices);
  if (!indices || !indices->constant) return refuse("its axes cut across each other");
  Value* gathered =
      patch.gather(add_view_of(patch, best.steps.front().source, best.gathered, lenders), indices, best.axis);
  return patch.replace_root(add_view_of(patch, gathered, *root.output()->shape(), lenders));
}

}  // namespace

Patterns shuffle_patterns() {
  return {{"ShuffleAsGather",
           {Op::Concat, Op::Gather, Op::Reshape, Op::Transpose},
           shuffle_as_gather,
           "a roll, window partition, channel shuffle or chain of such on static axes = Gather(x, indices)",
           Gate::Aggressive}};
}

}  // namespace onnxslim
