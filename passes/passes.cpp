#include "passes/passes.h"

#include "passes/constant_folding.h"
#include "passes/control_flow.h"
#include "passes/dead_code.h"
#include "passes/duplicates.h"
#include "passes/expand_ops.h"
#include "passes/shape_code/regeneration.h"

namespace onnxslim {

const std::vector<Pass>& all_passes() {
  constexpr bool kAfterPatterns = true;
  static const std::vector<Pass> kPasses{
      {"ExpandOps", expand_ops, "Writes out the operators that --expand-ops names."},
      {"RuleOutBranch", rule_out_branches,
       "Fixes the condition of an If where later nodes fit only one branch's results."},
      {"InlineBranch", inline_branches,
       "Replaces an If by the one branch that can run, or by either of two equal ones."},
      {"InlineLoop", inline_loops, "Replaces a Loop that runs once by its body, and drops one that never runs."},
      {"SwapBranches", swap_negated_branches, "If(Not(c), a, b) = If(c, b, a)"},
      {"PruneSubgraph", prune_subgraphs, "Drops results and loop state that nothing reads, or that only pass through."},
      {"ConstantFolding", fold_constants, "Computes what depends on constants and known sizes alone."},
      {"DeadCode", remove_dead_code, "Removes nodes whose results nothing reads."},
      {"CommonSubexpressions", merge_common_subexpressions, "Computes equal nodes on equal inputs once."},
      {"ShapeCode", regenerate_shape_code, "Computes the sizes still needed at run time once, from their expressions.",
       kAfterPatterns},
      {"DuplicateWeights", merge_duplicate_weights, "Stores equal constants once.", kAfterPatterns},
  };
  return kPasses;
}

}  // namespace onnxslim
