#include "patterns/cleanup/elements.h"

#include <algorithm>
#include <ranges>

#include "lib/limits.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

/// How far to look up a chain, so that a long one does not take quadratic time.
constexpr int kMostSteps = 8;

bool is_sound_view(const Node* node) { return node && !node->contradictory && is_view(*node); }

bool only_rearranges(const Node& node) {
  return is_sound_view(&node) || node.op == Op::Expand || node.op == Op::Gather || node.op == Op::GatherElements ||
         node.op == Op::GatherND || node.op == Op::Slice || node.op == Op::Split || node.op == Op::Tile ||
         node.op == Op::Transpose;
}

bool counts_from_zero(const Tensor& tensor) {
  const int64_t count = tensor.count();
  if (!is_integer(tensor.dtype) || count > kMaxFoldElements) return false;
  return std::ranges::equal(tensor.to_ints(), std::views::iota(int64_t{0}, count));
}

}  // namespace

bool broadcasts_into(const Value* small, const Value* large) {
  if (small->rank() == 0) return true;
  if (!small->shape() || small->rank() > large->rank()) return false;
  return std::equal(small->shape()->rbegin(), small->shape()->rend(), large->shape()->rbegin(),
                    [](Dim own, Dim other) { return own == 1 || own == other || broadcast(own, other) == other; });
}

std::optional<double> fill_of(const Value* value) {
  for (int step = 0; value && step < kMostSteps; ++step) {
    if (value->constant) return uniform_in(value);
    const Dim bound = value->type.low;
    if (bound.is_constant() && bound == value->type.high && bound.offset() == static_cast<int32_t>(bound.offset())) {
      return static_cast<double>(bound.offset());
    }
    if (const Node* filled = made_by(value, Op::ConstantOfShape)) {
      const auto* fill = filled->find<TensorPtr>("value");
      return fill ? (*fill)->uniform_value() : 0.0;
    }
    value = value->producer && only_rearranges(*value->producer) ? value->producer->input(0) : nullptr;
  }
  return std::nullopt;
}

bool is_ramp(const Value* value) {
  for (int step = 0; step < kMostSteps && is_sound_view(value->producer); ++step) value = value->producer->input(0);
  if (value->constant) return counts_from_zero(*value->constant);
  const Node* range = made_by(value, Op::Range);
  return range && is_integer(value->dtype()) && scalar_in(range->input(0)) == 0 && scalar_in(range->input(2)) == 1;
}

Value* shape_list_of(Patch& patch, Value* value) {
  if (const auto dims = value->shape() ? constants_of(*value->shape()) : std::nullopt) return patch.ints(*dims);
  if (const Node* filled = made_by(value, Op::ConstantOfShape)) return filled->input(0);
  const Node* expand = made_by(value, Op::Expand);
  if (expand && value->shape() && dims_in(expand->input(1)) == *value->shape()) return expand->input(1);
  return patch.add(Op::Shape, {value});
}

bool lacks_only_leading_ones(const Value* x, const Value* wider) {
  if (!x->shape() || x->rank() > wider->rank()) return false;
  Shape padded(wider->rank() - x->rank(), 1);
  padded.append_range(*x->shape());
  return padded == *wider->shape();
}

Value* typed_like(Value* staged, const Value* equal) {
  if (staged && staged->producer && !staged->producer->graph && staged->rank() == equal->rank())
    staged->type = equal->type;
  return staged;
}

Verdict replace_outputs(Patch& patch, const Node& old, const Values& replacements) {
  for (size_t index = 0; index < old.outputs.size(); ++index) {
    if (old.outputs[index] == nullptr) continue;
    if (const Verdict verdict = patch.replace(old.outputs[index], replacements[index]); !verdict.accepted())
      return verdict;
  }
  return {};
}

}  // namespace onnxslim
