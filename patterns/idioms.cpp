#include "patterns/idioms.h"

#include <algorithm>

#include "patterns/attention/match.h"
#include "patterns/fusion/activations.h"
#include "patterns/fusion/algebra.h"
#include "patterns/fusion/normalizations.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr size_t kMaxParts = 20;

struct Composite {
  Idiom idiom = Idiom::None;
  Op op = Op::Other;  // What it fuses to, if anything.
  Values inputs;
};

Composite composite_ending_at(const Node& last) {
  if (last.op != Op::Mul && last.op != Op::Div && last.op != Op::Add) return {};
  if (const auto match = match_normalization(last)) {
    const Op op = match->is_on_last_axes() ? match->op() : Op::Other;
    return {Idiom::Normalization, op, {match->x, match->scale, match->bias}};
  }
  if (last.op == Op::Add) {
    const auto match = match_group_normalization(last);
    return match ? Composite{Idiom::Normalization, Op::Other, {match->x, match->scale, match->bias}} : Composite{};
  }
  if (const auto match = match_gelu(last)) return {Idiom::Activation, Op::Gelu, {match->x}};
  if (const auto match = match_hard_sigmoid(last))
    return {Idiom::Activation, Op::HardSigmoid, {match->x, match->gated}};
  if (Value* x = match_hard_swish(last)) return {Idiom::Activation, Op::HardSwish, {x}};
  if (Value* x = match_mish(last)) return {Idiom::Activation, Op::Mish, {x}};
  return {};
}

bool may_be_part(const Node& node) {
  return is_elementwise(node.op) || node.op == Op::ReduceMean || node.op == Op::GlobalAveragePool ||
         node.op == Op::Reshape || node.op == Op::InstanceNormalization;
}

void note(std::vector<const Node*>& found, const Node* node) {
  if (node && found.size() < kMaxParts && may_be_part(*node) && !std::ranges::contains(found, node))
    found.push_back(node);
}

bool lies_between(const Node& node, const Values& inputs, const Node& last) {
  std::vector<const Node*> parts{&last};
  for (size_t next = 0; next < parts.size(); ++next) {
    for (const Value* input : parts[next]->inputs()) {
      const bool is_target = parts[next]->op == Op::Reshape && input != parts[next]->input(0);
      if (input && !is_target && !std::ranges::contains(inputs, input)) note(parts, input->producer);
    }
  }
  return std::ranges::contains(parts, &node);
}

Idiom composite_around(const Node& node) {
  std::vector<const Node*> later;
  note(later, &node);
  for (size_t next = 0; next < later.size(); ++next) {
    const Composite composite = composite_ending_at(*later[next]);
    if (composite.idiom != Idiom::None && lies_between(node, composite.inputs, *later[next])) return composite.idiom;
    const auto& uses = later[next]->output()->uses();
    if (uses.size() > 4) continue;
    for (const Use& use : uses) note(later, use.node);
  }
  return Idiom::None;
}

bool scales_query_or_key(const Node& node) {
  if ((node.op != Op::Mul && node.op != Op::Div) || (!scalar_operand(node, 0) && !scalar_operand(node, 1)))
    return false;
  const Node* next = node.output()->only_reader();
  for (int step = 0; step < 4 && next && (next->op == Op::Transpose || is_view(*next)); ++step) {
    next = next->output()->only_reader();
  }
  return next && makes_attention_scores(*next);
}

bool is_in_bert_mask(const Node& node) {
  const Node* mul = &node;
  for (int step = 0; step < 4 && mul && (mul->op == Op::Unsqueeze || mul->op == Op::Cast || mul->op == Op::Sub);
       ++step) {
    mul = mul->output()->only_reader();
  }
  const Node* sub = mul && mul->op == Op::Mul ? made_by(mul->input(0), Op::Sub) : nullptr;
  if (!sub || scalar_operand(*sub, 0) != 1 || !scalar_operand(*mul, 1) || mul->output()->uses().empty()) return false;
  const Node* cast = made_by(sub->input(1), Op::Cast);
  const Node* second = made_by(cast ? cast->input(0) : sub->input(1), Op::Unsqueeze);
  const Node* first = second ? made_by(second->input(0), Op::Unsqueeze) : nullptr;
  const bool is_part = &node == mul || &node == sub || &node == cast || &node == second || &node == first;
  return first && is_part && is_inside_attention(*mul->output()->first_reader());
}

}  // namespace

Idiom idiom_of(const Node& node) {
  if (const Idiom idiom = composite_around(node); idiom != Idiom::None) return idiom;
  if (is_inside_attention(node) || scales_query_or_key(node)) return Idiom::Attention;
  return is_in_bert_mask(node) ? Idiom::AttentionMask : Idiom::None;
}

bool must_stay_recognisable(const Node& node, bool aggressive) {
  return (aggressive ? composite_around(node) : idiom_of(node)) != Idiom::None;
}

OpsetAdvice advise_opset(const Model& model) {
  OpsetAdvice advice;
  const int opset = model.opset();
  for_each_node(model.graph(), [&](const Node& node) {
    const Op op = match_attention(node) ? Op::Attention : composite_ending_at(node).op;
    if (op == Op::Other || exists_at(op, opset) || !is_float_or_half(node.output())) return;
    if (!std::ranges::contains(advice.operators, op)) advice.operators.push_back(op);
    advice.opset = std::max(advice.opset, info_of(op).since);
  });
  std::ranges::sort(advice.operators);
  return advice;
}

}  // namespace onnxslim
