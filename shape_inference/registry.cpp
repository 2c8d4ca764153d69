#include "shape_inference/registry.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace onnxslim {
namespace {

using Candidates = std::vector<const Rule*>;

const Candidates& rules_for(Op op) {
  static const auto kByOp = [] {
    std::array<Candidates, kStandardOpCount + 1> by_op;
    for (const Rule& rule : all_rules()) {
      const Op standard = rule.domain.empty() ? standard_op(rule.type, kNewestOpset) : Op::Other;
      if (standard != Op::Other) by_op[static_cast<size_t>(standard)].push_back(&rule);
      by_op.back().push_back(&rule);
    }
    return by_op;
  }();
  return kByOp[static_cast<size_t>(op)];
}

// A vendor's operator in the default domain may bear the name of one that a later opset made standard.
bool is_vendor_operator(const Node& node, int opset) {
  if (opset > kNewestOpset || standard_op(node.type, opset) != Op::Other) return false;
  const Op later = standard_op(node.type, kNewestOpset);
  const size_t needed = later == Op::Other ? 0 : info_of(later).min_inputs;
  return node.inputs().size() >= needed && !std::ranges::contains(node.inputs() | std::views::take(needed), nullptr);
}

// Older tools write ONNX Runtime's own operators into the default domain.
bool serves_domain(const Rule& rule, std::string_view domain) {
  if (rule.domain == domain) return true;
  return domain.empty() && rule.domain == kMicrosoftDomain && standard_op(rule.type, kNewestOpset) == Op::Other;
}

}  // namespace

const Rules& all_rules() {
  static const Rules kRules = [] {
    Rules all;
    for (const auto family :
         {attention_rules, control_flow_rules, convolution_rules, elementwise_rules, generator_rules, image_rules,
          indexing_rules, layout_rules, machine_learning_rules, matrix_rules, normalization_rules, quantization_rules,
          selection_rules, sequence_rules, signal_rules}) {
      all.append_range(family());
    }
    return all;
  }();
  return kRules;
}

const Rule* find_rule(const Node& node, int opset) {
  const bool by_name = node.op == Op::Other;
  if (by_name && node.domain.empty() && !is_vendor_operator(node, opset)) return nullptr;
  const Rule* best = nullptr;
  for (const Rule* rule : rules_for(node.op)) {
    if (by_name && (rule->type != node.type || !serves_domain(*rule, node.domain))) continue;
    if (rule->since <= std::max(opset, 1) && (!best || rule->since > best->since)) best = rule;
  }
  return best;
}

}  // namespace onnxslim
