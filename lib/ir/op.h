#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace onnxslim {

/// The newest opset of the default domain that libonnx knows. In a newer one every operator is Op::Other.
inline constexpr int kNewestOpset = 27;

enum class Op : uint8_t {
#define ONNXSLIM_OP(name, since, min_inputs, kind) name,
#include "lib/ir/operators.inc"
#undef ONNXSLIM_OP
  Other,        // Another domain, a newer opset or a malformed node: Node::type says which operator.
  GraphOutput,  // The one node of each graph that reads its outputs.
};

inline constexpr size_t kStandardOpCount = static_cast<size_t>(Op::Other);

enum class OpKind : uint8_t {
  Unary,         // Elementwise on input 0; any other input is a scalar.
  Broadcasting,  // Elementwise on all inputs.
  Reduction,
  View,  // Changes the shape and keeps the order of elements.
  Random,
  Other,
};

struct OpInfo {
  std::string_view name;
  int since = 0;
  size_t min_inputs = 0;
  OpKind kind = OpKind::Other;
};

const OpInfo& info_of(Op op);
/// The operator of this name in the default domain at `opset`, or Op::Other.
Op standard_op(std::string_view name, int opset);
inline bool exists_at(Op op, int opset) { return opset >= info_of(op).since; }
inline bool is_elementwise(Op op) {
  return info_of(op).kind == OpKind::Unary || info_of(op).kind == OpKind::Broadcasting;
}

}  // namespace onnxslim
