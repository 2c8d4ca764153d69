#pragma once

#include "patterns/pattern.h"

// One list for each file of patterns. Only the registry includes this, so a new family rebuilds nothing else.
namespace onnxslim {

// removals
Patterns no_op_patterns();
Patterns cast_patterns();
Patterns arithmetic_patterns();
Patterns clamp_patterns();
Patterns condition_patterns();
Patterns broadcast_patterns();
Patterns slice_patterns();
Patterns concat_patterns();
Patterns gather_patterns();
Patterns grid_patterns();

// fusions
Patterns activation_patterns();
Patterns normalization_patterns();
Patterns softmax_patterns();
Patterns reduction_fusion_patterns();
Patterns pooling_patterns();
Patterns attention_patterns();
Patterns attention_head_patterns();
Patterns rotary_patterns();
Patterns attention_sharing_patterns();

// weights
Patterns affine_patterns();
Patterns linear_patterns();
Patterns sibling_patterns();

// layout
Patterns pixel_shuffle_patterns();
Patterns rebatching_patterns();
Patterns row_patterns();
Patterns shuffle_patterns();
Patterns sinking_patterns();
Patterns unbinding_patterns();
Patterns transpose_patterns();
Patterns view_patterns();

// flow
Patterns sequence_patterns();

}  // namespace onnxslim
