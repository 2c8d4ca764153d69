// Comparisons, and what they select.
#include <algorithm>
#include <array>

#include "patterns/cleanup/elements.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

Verdict swap_choices(Node& root, Patch& patch) {
  const Node* negation = made_by(root.input(0), Op::Not);
  if (!negation) return refuse("its condition is not a Not");
  return patch.replace_root(patch.add_like(root, {negation->input(0), root.input(2), root.input(1)}));
}

Verdict choose_in_advance(Node& root, Patch& patch) {
  const std::optional<double> condition = fill_of(root.input(0));
  if (!condition && root.input(1) != root.input(2)) return refuse("its condition is not known");
  Value* chosen = root.input(condition == 0 ? 2 : 1);
  if (have_same_shape(chosen, root.output())) return patch.replace_root(chosen);
  for (Value* operand : root.inputs()) {
    if (operand == chosen || broadcasts_into(operand, chosen)) continue;
    chosen = patch.add(Op::Expand, {chosen, shape_list_of(patch, operand)});
  }
  return patch.replace_root(chosen);
}

struct Opposites {
  Op strict = Op::Other;
  Op opposite = Op::Other;
  Op inclusive = Op::Other;
};

constexpr auto kComparisons = std::to_array<Opposites>({
    {Op::Less, Op::GreaterOrEqual, Op::LessOrEqual},
    {Op::Greater, Op::LessOrEqual, Op::GreaterOrEqual},
});

bool is_index(const Value* value) { return value->dtype() == DType::Int32 || value->dtype() == DType::Int64; }

Verdict invert_comparison(Node& root, Patch& patch) {
  for (const Opposites& pair : kComparisons) {
    for (const auto& [from, to] : {std::pair(pair.strict, pair.opposite), std::pair(pair.opposite, pair.strict)}) {
      const Node* comparison = made_by(root.input(0), from);
      if (!comparison) continue;
      if (!is_index(comparison->input(0))) return refuse("NaN fails both a comparison and its opposite");
      return patch.replace_root(patch.add(to, comparison->inputs()));
    }
  }
  return refuse("it does not read an ordering");
}

Verdict merge_comparisons(Node& root, Patch& patch) {
  for (const Opposites& pair : kComparisons) {
    for (const Value* operand : root.inputs()) {
      const Node* strict = made_by(operand, pair.strict);
      const Node* equal = made_by(other_input(root, operand), Op::Equal);
      if (!strict || !equal || !std::ranges::is_permutation(strict->inputs(), equal->inputs())) continue;
      if (!is_index(strict->input(0)) && strict->input(0)->dtype() != DType::Float) continue;
      return patch.replace_root(patch.add(pair.inclusive, strict->inputs()));
    }
  }
  return refuse("it does not join an ordering and an Equal of the same operands");
}

}  // namespace

Patterns condition_patterns() {
  return {
      {"KnownWhere", {Op::Where}, choose_in_advance, "Where(true, x, y) = Where(false, y, x) = Where(c, x, x) = x"},
      {"NotIntoWhere", {Op::Where}, swap_choices, "Where(Not(c), x, y) = Where(c, y, x)"},
      {"NotOfComparison", {Op::Not}, invert_comparison, "Not(x < y) = x >= y for integers"},
      {"OrOfComparisons", {Op::Or}, merge_comparisons, "Or(x < y, x == y) = x <= y"},
  };
}

}  // namespace onnxslim
