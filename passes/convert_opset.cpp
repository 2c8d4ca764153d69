#include "passes/convert_opset.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lib/error.h"
#include "passes/expand_ops.h"
#include "passes/opset/respell.h"

namespace onnxslim {
namespace {

constexpr int kOldestOpset = 7;

// The IR version that came out with the opset. Version 3 is never chosen, as it lists every weight as an input.
int64_t ir_version_for(int opset) {
  constexpr auto kFirstOpsets = std::to_array({10, 11, 12, 15, 19, 21, 23, 24, 25});
  return 4 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

bool must_be_written_out(const Node& node, int to) {
  if (node.op == Op::Other || node.op == Op::ScatterElements) return false;
  return !exists_at(node.op, to) || (node.op == Op::GroupNormalization && to < 21);
}

// Operators of the default domain that the model's opset lacks, and that ONNX Runtime runs all the same.
void convert_unofficial(Node& node, int to) {
  constexpr auto kExperimental = std::to_array<std::string_view>(
      {"Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"});
  if (to >= 10 && std::ranges::contains(kExperimental, node.type)) throw Error("the operator ends with opset 9");
  const Op op = standard_op(node.type, to);
  if (op == Op::Other) return;
  const bool adopted = op == Op::LayerNormalization || op == Op::ThresholdedRelu;
  if (!adopted || !node.input(info_of(op).min_inputs - 1) || !node.output()) {
    throw Error("it is not the standard operator of that name");
  }
  node.op = op;
}

}  // namespace

void convert_opset(Session& session, int opset) {
  Model& model = session.model;
  const int from = model.opset();
  if (from == opset || from == 0) return;
  for (const int version : {from, opset}) {
    if (version >= kOldestOpset && version <= kNewestOpset) continue;
    throw Error(fmt::format("cannot convert from opset {} to {}: only opsets {} to {} are known", from, opset,
                            kOldestOpset, kNewestOpset));
  }
  if (!model.functions.empty()) {
    throw Error(
        fmt::format("cannot convert to opset {}: function '{}' is not inlined", opset, model.functions.front().name));
  }
  for (bool expanded = true; expanded;) {
    expanded = false;
    infer_model(model, session.options.inference);
    for_each_graph(model.graph(), [&](Graph& graph) {
      for (Node* node : graph.sorted_nodes()) expanded |= must_be_written_out(*node, opset) && expand_node(*node);
    });
  }
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (Node* node : graph.sorted_nodes()) {
      if (!node->domain.empty()) continue;
      if (node->op == Op::Conv && from < 22 && opset >= 22) {
        session.warn(
            "ONNX Runtime 1.24 does not optimize Conv from opset 22 on: this model may run faster with --opset 21");
      }
      try {
        node->op == Op::Other ? convert_unofficial(*node, opset) : respell(*node, from, opset);
      } catch (const Error& error) {
        throw Error(
            fmt::format("cannot convert {} from opset {} to {}: {}", node->describe(), from, opset, error.what()));
      }
    }
  });
  for (OpsetImport& import : model.opsets) {
    if (import.domain.empty()) import.version = opset;
  }
  // A runtime that needs an older opset needs an older IR version too.
  const int64_t fitting = ir_version_for(opset);
  model.ir_version = opset > from ? std::max(model.ir_version, fitting) : std::min(model.ir_version, fitting);
  model.forget_inference();
}

}  // namespace onnxslim
