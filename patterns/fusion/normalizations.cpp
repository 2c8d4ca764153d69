#include "patterns/fusion/normalizations.h"

#include <algorithm>
#include <numeric>

#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

using Match = std::optional<NormalizationMatch>;

struct Mean {
  Value* x = nullptr;
  Ints axes;
  bool operator==(const Mean&) const = default;
};

std::optional<Mean> mean_of(const Value* value) {
  // tf2onnx writes a mean of the axes from 2 on as a pooling.
  if (const Node* pool = made_by(value, Op::GlobalAveragePool); pool && value->rank() > 2) {
    Ints axes(value->rank() - 2);
    std::ranges::iota(axes, 2);
    return Mean{pool->input(0), axes};
  }
  const Node* node = made_by(value, Op::ReduceMean);
  const auto reduction = node ? reduction_of(*node) : std::nullopt;
  if (!reduction || !reduction->keepdims || reduction->axes.empty()) return std::nullopt;
  return Mean{node->input(0), reduction->axes};
}

// The `x` of `x - mean(x)`, or null.
Value* uncentred(const Value* value, const Ints& axes) {
  const Node* sub = made_by(value, Op::Sub);
  return sub && mean_of(sub->input(1)) == Mean{sub->input(0), axes} ? sub->input(0) : nullptr;
}

// Takes `1 / Sqrt(mean(x * x) + epsilon)` out of a product.
Match take_deviation(Product& product) {
  Value* variance = product.take(-0.5);
  if (!variance || product.coefficient != 1 || !is_float(variance->dtype())) return std::nullopt;
  const Line line = look_through({variance}).value_or(Line{variance});
  const auto mean = line.slope == 1 && line.offset >= 0 ? mean_of(line.x) : std::nullopt;
  Value* x = mean && mean->x->producer ? product_of(*mean->x->producer).sole(2) : nullptr;
  if (!x) return std::nullopt;
  Value* source = uncentred(x, mean->axes);
  return NormalizationMatch{source ? source : x, mean->axes, source != nullptr, line.offset};
}

// Whether a scale or bias has one number for each place on `axes` of x.
bool spans(const Value* parameter, const Value* x, const Ints& axes) {
  const int64_t skipped = x->rank() - parameter->rank();
  if (!parameter->shape() || skipped < 0 || skipped > axes.front()) return false;
  for (int64_t axis = skipped; axis < x->rank(); ++axis) {
    const Dim wanted = std::ranges::contains(axes, axis) ? x->shape()->at(axis) : 1;
    if (parameter->shape()->at(axis - skipped) != wanted) return false;
  }
  return true;
}

// What is left of a product must be the scale, if anything.
Match with_scale(NormalizationMatch match, Product rest) {
  match.scale = rest.take(1);
  if (!rest.factors.empty() || (match.scale && !spans(match.scale, match.x, match.axes))) return std::nullopt;
  return match;
}

Match match_quotient(const Node& last) {
  Product product = product_of(last);
  const Match match = take_deviation(product);
  if (!match) return std::nullopt;
  const size_t numerators = std::erase_if(product.factors, [&](const Factor& factor) {
    return factor.power == 1 && (match->centred ? uncentred(factor.value, match->axes) : factor.value) == match->x;
  });
  return numerators == 1 ? with_scale(*match, product) : std::nullopt;
}

// Half-precision models normalize in float and scale in half, as the operators do.
Match match_widened(const Node& last) {
  if (last.op != Op::Mul || last.output()->dtype() != DType::Float16) return std::nullopt;
  for (const Value* narrowed : last.inputs()) {
    const Node* cast = made_by(narrowed, Op::Cast);
    Match match = cast && cast->input(0)->producer ? match_quotient(*cast->input(0)->producer) : std::nullopt;
    const Node* widening = match && !match->scale ? made_by(match->x, Op::Cast) : nullptr;
    if (!widening || widening->input(0)->dtype() != DType::Float16 || match->x->dtype() != DType::Float) continue;
    match->x = widening->input(0);
    return with_scale(*match, {.factors = {{other_input(last, narrowed)}}});
  }
  return std::nullopt;
}

Match match_unbiased(const Node& last) {
  const Match match = match_quotient(last);
  return match ? match : match_widened(last);
}

// TensorFlow's `x * factor + (bias - mean * factor)`.
Match match_distributed(const Value* scaled, const Value* shift) {
  const Node* mul = made_by(scaled, Op::Mul);
  const Node* sub = made_by(shift, Op::Sub);
  const Node* scaled_mean = sub ? made_by(sub->input(1), Op::Mul) : nullptr;
  if (!mul || !scaled_mean) return std::nullopt;
  for (const Value* factor : mul->inputs()) {
    if (!factor->producer || !std::ranges::contains(scaled_mean->inputs(), factor)) continue;
    Product product = product_of(*factor->producer);
    Match match = take_deviation(product);
    if (!match || !match->centred || other_input(*mul, factor) != match->x ||
        mean_of(other_input(*scaled_mean, factor)) != Mean{match->x, match->axes} ||
        !spans(sub->input(0), match->x, match->axes)) {
      continue;
    }
    match->bias = sub->input(0);
    return with_scale(*match, product);
  }
  return std::nullopt;
}

Verdict fuse_normalization(Node& root, Patch& patch, Op op) {
  Node* last = &root;
  Match match = match_normalization(root);
  if (!match || match->op() != op) return refuse("it does not end that normalization");
  // The Casts, scale and bias that follow belong to it.
  for (Node* next = root.output()->only_reader(); next && next->graph == root.graph && is_elementwise(next->op);
       next = next->output()->only_reader()) {
    if (next->op == Op::Cast && next->input(0) == last->output()) continue;
    const Match longer = match_normalization(*next);
    if (!longer || longer->op() != op) break;
    match = longer;
    last = next;
  }
  if (!is_float_or_half(match->x)) return refuse("the operator would not compute in this element type");
  if (!match->is_on_last_axes()) return refuse("the normalized axes are not the last ones");
  const int64_t axis = match->axes.front();
  const auto sizes = constants_of(std::span(*match->x->shape()).subspan(axis));
  if (!sizes || std::ranges::contains(*sizes, 0)) return refuse("the normalized axes have no fixed size");

  Values inputs{match->x, match->scale
                              ? patch.reshape(match->scale, to_shape(*sizes))
                              : patch.add(Op::Expand, {patch.scalar(match->x->dtype(), 1), patch.ints(*sizes)})};
  if (match->bias) inputs.push_back(patch.reshape(match->bias, to_shape(*sizes)));
  const Attributes attributes{{"axis", axis - match->x->rank()}, {"epsilon", static_cast<float>(match->epsilon)}};
  return patch.replace(last->output(), patch.add(op, inputs, attributes));
}

Verdict fuse_layer(Node& root, Patch& patch) { return fuse_normalization(root, patch, Op::LayerNormalization); }
Verdict fuse_rms(Node& root, Patch& patch) { return fuse_normalization(root, patch, Op::RMSNormalization); }

Verdict fuse_instance(Node& root, Patch& patch) {
  const Match match = match_normalization(root);
  if (!match || !match->centred || match->scale || match->axes.front() != 2 || !match->is_on_last_axes()) {
    return refuse("it does not normalize each channel of each image");
  }
  const Shape& shape = *match->x->shape();
  if (constants_of(std::span(shape).subspan(2))) return refuse("with fixed sizes it is a layer normalization");
  if (!is_float_or_half(match->x) || !shape[1].is_constant() || shape[1] == 0)
    return refuse("the operator needs float and a fixed number of channels");
  if (!std::ranges::all_of(std::span(shape).subspan(2), provably_positive))
    return refuse("ONNX Runtime's operator crashes on an empty axis");
  const auto filled = [&](double number) {
    return patch.add(Op::Expand, {patch.scalar(match->x->dtype(), number), patch.ints({shape[1].offset()})});
  };
  return patch.replace_root(patch.add(Op::InstanceNormalization, {match->x, filled(1), filled(0)},
                                      {{"epsilon", static_cast<float>(match->epsilon)}}));
}

Verdict fuse_group(Node& root, Patch& patch) {
  const auto match = match_group_normalization(root);
  if (!match) return refuse("it does not end a group normalization");
  if (patch.opset() < 21) return refuse("before opset 21 the operator has one scale for each group");
  if (!is_float_or_half(match->x)) return refuse("the operator would not compute in this element type");
  const Shape channels{match->x->shape()->at(1)};
  return patch.replace_root(patch.add(
      Op::GroupNormalization, {match->x, patch.reshape(match->scale, channels), patch.reshape(match->bias, channels)},
      {{"num_groups", match->groups}, {"epsilon", match->instances->float_or("epsilon", 1e-5F)}}));
}

}  // namespace

Match match_normalization(const Node& last) {
  if (last.op != Op::Add) return last.op == Op::Mul || last.op == Op::Div ? match_unbiased(last) : std::nullopt;
  for (const Value* scaled : last.inputs()) {
    Value* bias = other_input(last, scaled);
    if (Match match = match_distributed(scaled, bias)) return match;
    const Node* producer = sole_producer(scaled);
    Match match = producer ? match_unbiased(*producer) : std::nullopt;
    if (match && match->centred && spans(bias, match->x, match->axes)) {
      match->bias = bias;
      return match;
    }
  }
  return std::nullopt;
}

std::optional<GroupNormalizationMatch> match_group_normalization(const Node& last) {
  if (last.op != Op::Add) return std::nullopt;
  const Node* mul = made_by(last.input(made_by(last.input(0), Op::Mul) ? 0 : 1), Op::Mul);
  const Node* restore = mul ? made_by(mul->input(made_by(mul->input(0), Op::Reshape) ? 0 : 1), Op::Reshape) : nullptr;
  const Node* instances = restore ? made_by(restore->input(0), Op::InstanceNormalization) : nullptr;
  const Node* group = instances ? made_by(instances->input(0), Op::Reshape) : nullptr;
  if (!group || uniform_in(instances->input(1)) != 1 || uniform_in(instances->input(2)) != 0) return std::nullopt;

  Value* x = group->input(0);
  const Shape* grouped = group->output()->shape();
  if (x->rank() < 3 || group->output()->rank() < 3 || x->type.shape != restore->output()->type.shape)
    return std::nullopt;
  const int64_t channels = x->shape()->at(1).constant().value_or(0);
  const int64_t groups = grouped->at(1).constant().value_or(0);
  if (grouped->front() != x->shape()->front() || groups <= 0 || groups >= channels || channels % groups != 0) {
    return std::nullopt;
  }
  Value* scale = other_input(*mul, restore->output());
  Value* bias = other_input(last, mul->output());
  if (!spans(scale, x, {1}) || !spans(bias, x, {1})) return std::nullopt;
  return GroupNormalizationMatch{x, instances, groups, scale, bias};
}

Patterns normalization_patterns() {
  return {
      {"LayerNormalization",
       {Op::Div, Op::Mul, Op::Add},
       fuse_layer,
       "(x - mean) / Sqrt(variance + epsilon) * scale + bias = LayerNormalization(x, scale, bias)",
       Gate::Always,
       Op::LayerNormalization},
      {"RMSNormalization",
       {Op::Div, Op::Mul},
       fuse_rms,
       "x / Sqrt(ReduceMean(x * x) + epsilon) * scale = RMSNormalization(x, scale)",
       Gate::Always,
       Op::RMSNormalization},
      {"InstanceNormalization",
       {Op::Div, Op::Mul},
       fuse_instance,
       "(x - mean) / Sqrt(variance + epsilon) = InstanceNormalization(x, 1, 0), over the dynamic axes after the "
       "channels",
       Gate::Always,
       Op::InstanceNormalization},
      {"GroupNormalization",
       {Op::Add},
       fuse_group,
       "Reshape(InstanceNormalization(Reshape(x))) * scale + bias = GroupNormalization(x, scale, bias)",
       Gate::OnRequest,
       Op::GroupNormalization},
  };
}

}  // namespace onnxslim
