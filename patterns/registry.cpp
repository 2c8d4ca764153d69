#include "patterns/families.h"
#include "patterns/pattern.h"

namespace onnxslim {

const Patterns& all_patterns() {
  static const Patterns kPatterns = [] {
    Patterns all;
    // Removals come first, then fusions, which need their parts as the exporter wrote them.
    // removals
    all.append_range(no_op_patterns());
    all.append_range(cast_patterns());
    all.append_range(arithmetic_patterns());
    all.append_range(clamp_patterns());
    all.append_range(condition_patterns());
    all.append_range(broadcast_patterns());
    all.append_range(slice_patterns());
    all.append_range(concat_patterns());
    all.append_range(gather_patterns());
    all.append_range(grid_patterns());

    // fusions
    all.append_range(activation_patterns());
    all.append_range(normalization_patterns());
    all.append_range(softmax_patterns());
    all.append_range(reduction_fusion_patterns());
    all.append_range(pooling_patterns());
    all.append_range(attention_patterns());
    all.append_range(attention_head_patterns());
    all.append_range(rotary_patterns());
    all.append_range(attention_sharing_patterns());

    // weights
    all.append_range(affine_patterns());
    all.append_range(linear_patterns());
    all.append_range(sibling_patterns());

    // layout
    all.append_range(pixel_shuffle_patterns());
    all.append_range(transpose_patterns());
    all.append_range(view_patterns());
    all.append_range(unbinding_patterns());
    all.append_range(row_patterns());
    all.append_range(sinking_patterns());
    all.append_range(rebatching_patterns());
    all.append_range(shuffle_patterns());

    // flow
    all.append_range(sequence_patterns());

    return all;
  }();
  return kPatterns;
}

std::vector<Op> ops_of_kind(OpKind kind) {
  std::vector<Op> ops;
  for (size_t index = 0; index < kStandardOpCount; ++index) {
    if (info_of(static_cast<Op>(index)).kind == kind) ops.push_back(static_cast<Op>(index));
  }
  return ops;
}

}  // namespace onnxslim
