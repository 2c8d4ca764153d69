#include <algorithm>
#include <cmath>

#include "patterns/attention/heads.h"
#include "patterns/attention/match.h"
#include "patterns/attention/support.h"
#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

// The scores as the operator sees them, `[B, H, S, T]`.
std::optional<Shape> frame_of(const AttentionMatch& match) {
  const Value* scores = match.scores->output();
  if (scores->rank() == 4) return *scores->shape();
  if (scores->rank() != 3) return std::nullopt;
  const Shape& merged = *scores->shape();
  Values seen;
  for (const ScoreStep& step : match.steps) seen.push_back(step.node->output());
  if (const Node* merge = made_by(match.scores->input(0), Op::Reshape)) seen.push_back(merge->input(0));
  for (const Value* value : seen) {
    const Shape* shape = value->rank() == 4 ? value->shape() : nullptr;
    if (shape && (*shape)[0] * (*shape)[1] == merged[0] && (*shape)[2] == merged[1])
      return Shape{(*shape)[0], (*shape)[1], merged[1], merged[2]};
  }
  return Shape{merged[0], 1, merged[1], merged[2]};
}

// Takes scalar factors off a value.
Value* unscaled(Value* x, double& scale) {
  for (auto line = look_through({x}); line && line->offset == 0; line = look_through({x})) {
    x = line->x;
    scale *= line->slope;
  }
  return x;
}

// Turns the steps between the two products into a scale and one additive mask.
class Scoring {
 public:
  Scoring(Patch& patch, Shape frame) : patch_(patch), frame_(std::move(frame)) {}

  double scale = 1;
  bool softmax_in_float = false;

  bool take(const ScoreStep& step, Value* query) {
    const Node& node = *step.node;
    const Value* scores = node.input(step.input);
    const Shape* shape = node.output()->shape();
    if (!shape || shape->size() < 2 || !std::ranges::equal(std::span(*shape).last(2), std::span(frame_).last(2)))
      return false;
    if (is_view(node)) return true;
    if (scores->type.shape != *shape || !is_float_or_half(node.output())) return false;
    if (node.op == Op::Softmax) {
      softmax_in_float = scores->dtype() != query->dtype();
      is_past_softmax_ = true;
      return axis_of(node, -1) == scores->rank() - 1 && (!softmax_in_float || scores->dtype() == DType::Float);
    }
    if (node.op == Op::Cast) return query->dtype() == DType::Float16 || node.output()->dtype() == DType::Float;
    if (node.op == Op::Identity || is_past_softmax_) return true;
    if (node.op == Op::Mul || node.op == Op::Div) {
      const double number = *scalar_operand(node, 1 - step.input);
      scale *= node.op == Op::Mul ? number : 1 / number;
      return !mask_;
    }
    if (scores->dtype() != query->dtype()) return false;
    if (node.op == Op::Add) {
      Value* bias = in_frame(node.input(1 - step.input), *shape, query);
      mask_ = mask_ && bias ? patch_.add(Op::Add, {mask_, bias}) : bias;
      return mask_ != nullptr;
    }
    // Adding the fill is the same as putting it in, if it swallows any score.
    const double fill = scalar_operand(node, 3 - step.input).value_or(0);
    Values inputs = node.inputs();
    inputs[0] = fill <= -1e18 ? in_frame(inputs[0], *shape, query) : nullptr;
    inputs[3 - step.input] = patch_.scalar(query->dtype(), fill);
    inputs[step.input] = mask_ ? mask_ : patch_.scalar(query->dtype(), 0);
    mask_ = inputs[0] ? patch_.add(Op::Where, inputs) : nullptr;
    return mask_ != nullptr;
  }

  // ONNX Runtime does not broadcast a mask's last two axes.
  Value* mask(Value* query, Value* key) {
    if (!mask_) return nullptr;
    Value* mask = mask_->rank() == 3 ? patch_.unsqueeze(mask_, {0}) : mask_;
    if (mask->rank() >= 2 && std::ranges::equal(std::span(*mask->shape()).last(2), std::span(frame_).last(2)))
      return mask;
    const bool spans_keys = mask->rank() > 0 && mask->shape()->back() == frame_[3];
    Value* keys = spans_keys ? patch_.ints({1}) : size_of(patch_, key, key->rank() - 2);
    return patch_.add(Op::Expand, {mask, patch_.concat({size_of(patch_, query, query->rank() - 2), keys}, 0)});
  }

 private:
  // A value that broadcasts against scores of `shape`, as one that broadcasts against the frame. Null if there is none.
  Value* in_frame(Value* x, const Shape& shape, Value* query) {
    if (!x->shape() || shape == frame_) return x->shape() ? x : nullptr;
    if (*x->shape() == shape) return view_as(patch_, x, frame_);
    Shape dims = *x->shape();
    dims.erase(dims.begin(), std::ranges::find_if(dims, [](Dim dim) { return dim != 1; }));
    if (dims.size() <= 2) return view_as(patch_, x, dims);
    // Windows of one image that are folded into the batch: the value repeats for each image.
    if (shape.size() != 5 || dims.size() != 4 || shape[2] != frame_[1] || dims[0] != shape[1] || !dims[0].is_constant())
      return nullptr;
    Value* images = patch_.add(Op::Div, {size_of(patch_, query, 0), patch_.ints({dims[0].offset()})});
    Value* windows = view_as(patch_, x, dims);
    return windows ? patch_.add(Op::Tile, {windows, patch_.concat({images, patch_.ints({1, 1, 1})}, 0)}) : nullptr;
  }

  Patch& patch_;
  Shape frame_;
  Value* mask_ = nullptr;
  bool is_past_softmax_ = false;
};

// `[B, H, rows, columns]`, for a value that has those axes or B and H merged. Nothing if it broadcasts over them.
std::optional<Shape> shape_with_heads(const Value* x, const Shape& frame) {
  if (x->rank() != 3 && x->rank() != 4) return std::nullopt;
  const Shape shape{frame[0], frame[1], x->shape()->at(x->rank() - 2), x->shape()->back()};
  const bool fits = x->rank() == 4 ? *x->shape() == shape : x->shape()->front() == frame[0] * frame[1];
  return fits ? std::optional(shape) : std::nullopt;
}

Value* with_heads(Patch& patch, Value* x, const Shape& frame) {
  const auto shape = shape_with_heads(x, frame);
  return shape ? view_as(patch, x, *shape) : nullptr;
}

Value* key_of(Patch& patch, const Node& scores, const Shape& frame, double& scale) {
  Value* transposed = unscaled(scores.input(1), scale);
  if (made_by(transposed, Op::Transpose) && transposed->rank() >= 2) {
    return with_heads(patch, unscaled(swap_last_axes(patch, transposed), scale), frame);
  }
  transposed = with_heads(patch, transposed, frame);
  return transposed ? swap_last_axes(patch, transposed) : nullptr;
}

Verdict fuse_attention(Node& root, Patch& patch) {
  const auto match = match_attention(root);
  if (!match) return refuse("it does not end an attention");
  if (!is_float_or_half(root.output())) return refuse("ONNX Runtime has no kernel for this element type");
  const auto frame = frame_of(*match);
  if (!frame || root.input(0)->rank() != root.input(1)->rank())
    return refuse("the scores have neither rank 3 nor rank 4");
  Scoring scoring(patch, *frame);
  Value* query = with_heads(patch, unscaled(match->scores->input(0), scoring.scale), *frame);
  Value* key = key_of(patch, *match->scores, *frame, scoring.scale);
  Value* value = with_heads(patch, root.input(1), *frame);
  const auto shape = shape_with_heads(root.output(), *frame);
  if (!query || !key || !value || query->dtype() != value->dtype() || !shape ||
      !shape_with_heads(root.input(0), *frame)) {
    return refuse("query, key and value are not proved to have one batch size and as many heads");
  }
  const Node* view = root.output()->only_reader();
  const bool skips_view =
      view && view->op == Op::Reshape && view->graph == root.graph && view->output()->type.shape == shape;
  Value* heads = skips_view ? view->output() : root.output();

  Values inputs{query, key, value};
  Attributes attributes;
  const bool by_token = heads->rank() == 4 && token_transpose_of(heads) && take_by_token(patch, inputs, attributes);
  const auto take = [&](const ScoreStep& step) { return scoring.take(step, inputs[0]); };
  if (!std::ranges::all_of(match->steps, take) || !std::isnormal(static_cast<float>(scoring.scale)) ||
      scoring.scale < 0) {
    return refuse("what happens to the scores is no positive scale and additive mask");
  }
  if (Value* mask = scoring.mask(inputs[0], inputs[1])) inputs.push_back(mask);
  set_attribute(attributes, "scale", static_cast<float>(scoring.scale));
  if (scoring.softmax_in_float) set_attribute(attributes, "softmax_precision", static_cast<int64_t>(DType::Float));
  Value* result = patch.add(Op::Attention, inputs, attributes);
  if (match->zeroes_nan) result = without_nan(patch, result);
  return by_token ? replace_heads(patch, heads, result) : patch.replace(heads, patch.reshape(result, *heads->shape()));
}

Verdict share_heads(Node& root, Patch& patch) {
  if (const Value* mask = root.input(3);
      mask && (!mask->shape() || (mask->rank() >= 3 && mask->shape()->end()[-3] != 1)))
    return refuse("ONNX Runtime takes no mask for each head beside grouped heads");
  if (root.inputs().size() > 4 || root.outputs.size() > 1) return refuse("it has a cache");
  Values inputs = root.inputs();
  for (const size_t index : {1, 2}) inputs[index] = unrepeated_heads(patch, inputs[index]);
  if (!inputs[1] || !inputs[2] || inputs[1]->shape()->at(1) != inputs[2]->shape()->at(1))
    return refuse("its keys and values do not repeat their heads alike");
  Attributes attributes = root.attributes;
  remove_attribute(attributes, "kv_num_heads");
  return patch.replace_root(patch.add_like(root, inputs, attributes).front());
}

Verdict fuse_cache(Node& root, Patch& patch) {
  // With a past, `is_causal` aligns the queries otherwise.
  if (root.inputs().size() > 4 || root.outputs.size() > 1 || root.int_or("is_causal", 0) != 0)
    return refuse("it has a cache already, or is causal");
  const Node* keys = made_by(root.input(1), Op::Concat);
  const Node* values = made_by(root.input(2), Op::Concat);
  for (const Node* concat : {keys, values}) {
    if (!concat || concat->graph != root.graph || concat->inputs().size() != 2 || concat->output()->rank() != 4 ||
        axis_of(*concat, 0) != 2) {
      return refuse("its keys and values are not appended to past ones");
    }
    // Anything else that read it might feed the query or the mask.
    const auto is_harmless = [&](const Use& use) {
      return use.node == &root ? use.index == 1 || use.index == 2 : use.node->op == Op::GraphOutput;
    };
    if (!std::ranges::all_of(concat->output()->uses(), is_harmless))
      return refuse("another node reads its keys or values");
  }
  const auto new_length = [](const Node* concat) {
    return concat->input(1)->shape() ? concat->input(1)->shape()->at(2) : Dim();
  };
  if (keys == values || new_length(keys) != new_length(values)) return refuse("it may append fewer keys than values");
  const Values inputs{root.input(0), keys->input(1), values->input(1), root.input(3), keys->input(0), values->input(0)};
  const Values results = patch.add_node(Op::Attention, inputs, root.attributes, 3);
  std::ignore = patch.replace(keys->output(), results[1]);
  std::ignore = patch.replace(values->output(), results[2]);
  return patch.replace_root(results[0]);
}

}  // namespace

Patterns attention_patterns() {
  return {
      {"Attention",
       {Op::MatMul},
       fuse_attention,
       "Softmax(q @ T(k) * scale + mask) @ v = Attention(q, k, v, mask)",
       Gate::ChosenOpset,
       Op::Attention},
      {"AttentionGroups",
       {Op::Attention},
       share_heads,
       "Attention(q, k, v) with each head of k and v repeated = Attention(q, k, v)",
       Gate::ChosenOpset},
      {"AttentionCache",
       {Op::Attention},
       fuse_cache,
       "Attention(q, Concat(past_k, k), Concat(past_v, v)) = Attention(q, k, v, past_k, past_v), which also gives the "
       "Concats",
       Gate::ChosenOpset},
  };
}

}  // namespace onnxslim
