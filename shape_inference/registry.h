#pragma once

#include <string_view>
#include <vector>

#include "shape_inference/context.h"

namespace onnxslim {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

struct Rule {
  std::string_view type;
  void (*infer)(Context&) = nullptr;
  /// A rule for the default domain also serves a node that is Op::Other there, such as a vendor's operator.
  std::string_view domain;
  int since = 1;  // The rule with the highest `since` that the model's opset reaches is taken.
};

using Rules = std::vector<Rule>;

const Rules& all_rules();
/// Null if libonnx has to infer the node.
const Rule* find_rule(const Node& node, int opset);

/// Calls libonnx's function for the node, if it has one, with expressions passed as opaque dim names.
void infer_with_libonnx(Context& context);

// One list for each file of rules.
Rules elementwise_rules();
Rules layout_rules();
Rules indexing_rules();
Rules generator_rules();

Rules attention_rules();
Rules control_flow_rules();
Rules convolution_rules();
Rules image_rules();
Rules machine_learning_rules();
Rules matrix_rules();
Rules normalization_rules();
Rules quantization_rules();
Rules selection_rules();
Rules sequence_rules();
Rules signal_rules();

}  // namespace onnxslim
