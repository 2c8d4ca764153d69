#include "lib/ops/sequences.h"

#include "lib/ops/control_flow.h"

namespace onnxslim {
namespace {

constexpr int64_t kMaxPieces = 4096;

}  // namespace

std::optional<int64_t> sequence_position(const Node& node, size_t length) {
  const auto count = static_cast<int64_t>(length);
  const bool inserts = node.op == Op::SequenceInsert;
  const int64_t last = inserts ? count : count - 1;
  const Value* given = node.input(inserts ? 2 : 1);
  auto position = given ? only_element(given).constant() : last;
  if (position && *position < 0) *position += count;
  return position && *position >= 0 && *position <= last ? position : std::nullopt;
}

std::optional<std::vector<Dim>> sequence_split_sizes(const Node& node) {
  const Value* split = node.input(1);
  if (split && split->rank() == 1) {
    auto sizes = dims_in(split);
    return sizes && !sizes->empty() ? sizes : std::nullopt;
  }
  if (!node.input(0) || (split && split->rank() != 0)) return std::nullopt;
  const auto axis = axis_of(node, 0);
  if (!axis) return std::nullopt;
  const Dim total = (*node.input(0)->shape())[*axis];
  const Dim chunk = split ? only_element(split) : 1;
  const auto count = provably_positive(chunk) ? ceil_div(total, chunk).constant() : std::nullopt;
  if (!count || *count < 0 || *count > kMaxPieces) return std::nullopt;
  std::vector<Dim> sizes(*count, chunk);
  if (*count > 0) sizes.back() = total - chunk * (*count - 1);
  return sizes;
}

std::optional<SliceAxis> sequence_chunk(const Node& at) {
  const Node* split = at.input(0)->producer;
  if (!split || split->op != Op::SplitToSequence || split->int_or("keepdims", 1) == 0) return std::nullopt;
  Dim chunk = 1;
  if (split->input(1)) chunk = split->input(1)->rank() == 0 ? only_element(split->input(1)) : Dim();
  const Dim start = chunk * only_element(at.input(1));
  const auto axis = axis_of(*split, 0);
  if (!axis || !(start + chunk).is_constant() || !provably_nonnegative(start)) return std::nullopt;
  return SliceAxis{.axis = *axis, .start = start, .end = start + chunk};
}

}  // namespace onnxslim
