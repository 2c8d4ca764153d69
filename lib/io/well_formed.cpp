#include "lib/io/well_formed.h"

namespace onnxslim {
namespace {

constexpr int kOldestOpset = 7;

}  // namespace

Op well_formed_op(const Node& node, int opset) {
  const Op op = node.domain.empty() && opset >= kOldestOpset ? standard_op(node.type, opset) : Op::Other;
  if (op == Op::Other) return op;
  for (size_t index = 0; index < info_of(op).min_inputs; ++index) {
    if (!node.input(index) && op != Op::Loop && op != Op::Scan) return Op::Other;
  }
  return node.output() || op == Op::RNN || op == Op::GRU || op == Op::LSTM ? op : Op::Other;
}

}  // namespace onnxslim
