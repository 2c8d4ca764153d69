#pragma once

#include "lib/ir/node.h"
#include "patterns/options.h"

// Nodes that no rewrite may treat as ordinary.
namespace onnxslim {

/// QuantizeLinear, DequantizeLinear or DynamicQuantizeLinear, of any domain.
bool is_quantization(const Node& node);

/// An operator that reads a DequantizeLinear: a runtime takes the two as one quantized operator.
bool is_quantized_operator(const Node& node);

/// Whether --keep-nodes names the node or one of its outputs, or --keep-ops its operator.
bool is_kept_by_user(const Node& node, const Options& options);

/// An operator that may do more than compute its outputs, so it stays even if nothing reads them.
bool is_unknown(const Node& node);

/// Whether equal inputs surely give equal outputs. False for random and unknown operators, in subgraphs too.
bool is_deterministic(const Node& node);

/// ONNX Runtime 1.24 crashes on loading a float16 Transpose that moves the first axis behind the other batch axes,
/// if a MatMul with an operand of another rank reads it.
bool crashes_in_float16(const Node& maker, const Node& reader);

/// Whether it is, or lies in, a subgraph that fails whenever it runs. A simpler form might show that to a runtime,
/// which would then refuse to load the model, even for inputs that never get there.
bool must_hide_failure(const Graph& graph);

}  // namespace onnxslim
