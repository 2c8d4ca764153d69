#include "patterns/attention/match.h"

#include <algorithm>

#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr size_t kMaxSteps = 12;

bool only_passes_on(const Node& node) { return is_view(node) || node.op == Op::Cast || node.op == Op::Identity; }

// The inputs through which a node before the Softmax may get the scores.
std::vector<size_t> score_inputs(const Node& node) {
  if (only_passes_on(node)) return {0};
  if (node.op == Op::Add) return {0, 1};
  if (node.op == Op::Where) return {1, 2};
  if ((node.op == Op::Mul || node.op == Op::Div) && scalar_operand(node, 1)) return {0};
  if (node.op == Op::Mul && scalar_operand(node, 0)) return {1};
  return {};
}

// Adds the steps from `value` back to the product of query and key.
bool trace_scores(const Value* value, AttentionMatch& match) {
  const Node* node = sole_producer(value);
  if (!node || match.steps.size() > kMaxSteps) return false;
  if (node->op == Op::MatMul) {
    match.scores = node;
    return !node->input(0)->constant && !node->input(1)->constant;
  }
  for (const size_t input : score_inputs(*node)) {
    match.steps.push_back({node, input});
    if (trace_scores(node->input(input), match)) return true;
    match.steps.pop_back();
  }
  return false;
}

std::optional<AttentionMatch> attention_after(const Node& node) {
  const Node* next = &node;
  for (size_t step = 0; step <= kMaxSteps + 1; ++step) {
    const Value* result = next->output();
    if (!result || result->uses().empty() || result->uses().size() > 2) break;
    const auto& uses = result->uses();
    next = result->first_reader();
    if (next->op == Op::IsNaN) next = uses.front().node == next ? uses.back().node : uses.front().node;
    if (next->op == Op::MatMul) return match_attention(*next);
  }
  return std::nullopt;
}

}  // namespace

bool zeroes_nan(const Node& node) {
  const Node* test = node.op == Op::Where ? made_by(node.input(0), Op::IsNaN) : nullptr;
  return test && test->input(0) == node.input(2) && scalar_operand(node, 1) == 0;
}

std::optional<AttentionMatch> match_attention(const Node& last) {
  if (last.op != Op::MatMul || last.input(1)->constant) return std::nullopt;
  AttentionMatch match;
  const Node* node = last.input(0)->producer;
  while (node && match.steps.size() < kMaxSteps && (only_passes_on(*node) || zeroes_nan(*node))) {
    match.zeroes_nan |= node->op == Op::Where;
    match.steps.push_back({node, node->op == Op::Where ? 2UZ : 0UZ});
    node = node->input(match.steps.back().input)->producer;
  }
  if (!node || node->op != Op::Softmax || node->contradictory) return std::nullopt;
  match.steps.push_back({node, 0});
  if (!trace_scores(node->input(0), match)) return std::nullopt;
  std::ranges::reverse(match.steps);
  return match;
}

bool is_inside_attention(const Node& node) {
  if (match_attention(node)) return true;
  const auto match = attention_after(node);
  return match && (match->scores == &node || std::ranges::contains(match->steps, &node, &ScoreStep::node));
}

bool makes_attention_scores(const Node& node) {
  const auto match = node.op == Op::MatMul ? attention_after(node) : std::nullopt;
  return match && match->scores == &node;
}

}  // namespace onnxslim
