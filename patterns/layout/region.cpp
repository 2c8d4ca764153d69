#include "patterns/layout/region.h"

#include <algorithm>
#include <unordered_set>

#include "lib/ops/permutation.h"
#include "patterns/idioms.h"
#include "patterns/layout/axis_moves.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

bool fits_any_layout(const Value& value) {
  return value.constant || std::ranges::all_of(*value.shape(), [](Dim dim) { return dim == 1; });
}

// Runtimes fuse a written-out normalization or attention only along the last axis.
bool is_tied_to_its_axes(const Node& node) {
  return (info_of(node.op).kind == OpKind::Reduction || node.op == Op::Softmax) && idiom_of(node) != Idiom::None;
}

}  // namespace

bool keeps_order(const Value& value, const Ints& perm) {
  if (!value.shape()) return false;
  Shape shape = *value.shape();
  shape.insert(shape.begin(), perm.size() - shape.size(), 1);
  return !moves_data(shape, inverse(perm));
}

bool is_free_transpose(const Node& node, const Graph* graph) {
  return node.op == Op::Transpose && is_free(node, graph) && transpose_perm(node);
}

Region::Region(const Node& transpose, const Ints& perm, bool wide, int opset)
    : graph_(transpose.graph), wide_(wide), opset_(opset) {
  add_readers(*transpose.output(), perm);
  for (size_t next = 0; next < nodes_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
    const Node& node = *nodes_[next];
    const Member& member = members_.at(&node);
    for (const Value* output : node.outputs) add_readers(*output, member.result);
    for (size_t index = 0; wide && index < node.inputs().size(); ++index) {
      const Value* input = node.input(index);
      if (!is_data_input(node, index) || input->rank() != std::ssize(member.perm) || fits_any_layout(*input)) continue;
      if (is_broadcast_operand(node, *input)) continue;
      add_readers(*input, member.perm);
      const Node* maker = input->producer;
      if (maker && result_perm(*maker, member.perm, opset) == member.perm) try_to_add(*maker, member.perm);
    }
  }
}

void Region::add_readers(const Value& value, const Ints& perm) {
  if (std::ranges::is_sorted(perm) || value.uses().size() > kMaxRegion || !searched_.insert(&value).second) return;
  for (const Use& use : sorted_uses(value)) {
    if (is_data_input(*use.node, use.index)) try_to_add(*use.node, perm);
  }
}

void Region::try_to_add(const Node& node, const Ints& perm) {
  if (nodes_.size() == kMaxRegion || find(&node) || !is_free(node, graph_)) return;
  std::optional<Ints> result = result_perm(node, perm, opset_);
  if (!result) return;
  for (size_t index = 0; !wide_ && index < node.inputs().size(); ++index) {
    const Value* input = node.input(index);
    if (is_data_input(node, index) && !fits_any_layout(*input) && !find(input->producer) && !as_transposed(input))
      return;
  }
  if (is_tied_to_its_axes(node)) return;
  members_[&node] = {.perm = perm, .result = std::move(*result)};
  nodes_.push_back(&node);
}

const Region::Member* Region::find(const Node* node) const {
  const auto found = members_.find(node);
  return found == members_.end() ? nullptr : &found->second;
}

bool Region::is_read_outside(const Value& value) const {
  const Member* maker = find(value.producer);
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    if (find(use.node)) return !is_data_input(*use.node, use.index);
    if (maker == nullptr) return true;
    return !is_free_transpose(*use.node, graph_) && !(is_free_view(use, graph_) && keeps_order(value, maker->result));
  });
}

Region::Gain Region::gain() const {
  Gain gain;
  const auto count = [&](const Ints& perm, int64_t sign, bool is_only_a_view = false) {
    if (std::ranges::is_sorted(perm)) return;
    gain.nodes += sign;
    gain.transposes += is_only_a_view ? 0 : sign;
    gain.axes += is_only_a_view ? 0 : sign * std::ssize(perm);
  };
  std::unordered_set<const Value*> seen;
  for (const Node* node : nodes_) {
    const Member& member = members_.at(node);
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      const Value* input = node->input(index);
      if (!is_data_input(*node, index) || fits_any_layout(*input) || find(input->producer)) continue;
      if (!seen.insert(input).second) continue;
      const auto source = input->rank() == std::ssize(member.perm) ? as_transposed(input) : std::nullopt;
      const bool is_only_a_view = keeps_order(*input, member.perm);
      if (source && !is_read_outside(*input)) count(source->perm, 1);
      if (is_only_a_view && view_maker(*input) && !is_read_outside(*input)) count(member.perm, 1, true);
      count(source ? composed(source->perm, inverse(member.perm)) : member.perm, -1, is_only_a_view && !source);
    }
    for (const Value* output : node->outputs) {
      if (is_read_outside(*output)) count(member.result, -1, keeps_order(*output, member.result));
      for (const Use& use : output->uses()) {
        if (!is_free_transpose(*use.node, graph_)) continue;
        count(*transpose_perm(*use.node), 1);
        count(composed(member.result, *transpose_perm(*use.node)), -1);
      }
    }
  }
  return gain;
}

}  // namespace onnxslim
