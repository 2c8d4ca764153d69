// Views cancelled across operators to which the reshaped axes are only a batch.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "patterns/attention/match.h"
#include "patterns/layout/axis_moves.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

// Leading axes, and the other shape that they could have.
struct Rebatching {
  Shape from;
  Shape to;

  int64_t added_axes() const { return std::ssize(to) - std::ssize(from); }
  bool covers(const Value& value) const {
    return value.rank() >= std::ssize(from) && std::equal(from.begin(), from.end(), value.shape()->begin());
  }

  // The shape that an operand needs beside tensors of rank `rank`, if each new axis broadcasts wholly or not at all.
  std::optional<Shape> operand_shape(const Value& operand, int64_t rank) const {
    if (!operand.shape()) return std::nullopt;
    Shape shape = *operand.shape();
    if (operand.rank() <= rank - std::ssize(from)) return shape;
    shape.insert(shape.begin(), rank - operand.rank(), 1);
    const Shape leading(shape.begin(), shape.begin() + std::ssize(from));
    shape.erase(shape.begin(), shape.begin() + std::ssize(from));
    const std::optional<Shape> batch = leading == from ? to : partial_batch(leading);
    if (batch) shape.insert_range(shape.begin(), *batch);
    return batch ? std::optional(shape) : std::nullopt;
  }

  std::optional<Shape> partial_batch(const Shape& leading) const {
    Shape batch(to.size(), 1);
    if (product(leading) == 1) return batch;
    const auto factors = common_factors(from, to);
    if (!factors) return std::nullopt;
    for (const CommonFactor& factor : *factors) {
      if (leading[factor.first] == from[factor.first]) batch[factor.second] = batch[factor.second] * factor.size;
    }
    const bool is_whole = std::ranges::equal(batch, to, [](Dim dim, Dim full) { return dim == 1 || dim == full; });
    return is_whole && product(batch) == product(leading) ? std::optional(batch) : std::nullopt;
  }
};

bool comes_from_input_shapes(const Value& list, int depth = 0) {
  constexpr int kMaxDepth = 4;
  if (list.producer == nullptr) return true;
  return depth < kMaxDepth && std::ranges::all_of(
                                  list.producer->inputs(),
                                  [&](const Value* input) {
                                    return !input || !input->producer ||
                                           (input->type.contents && comes_from_input_shapes(*input, depth + 1));
                                  });
}

class BatchRegion {
 public:
  BatchRegion(const Value& seed, Rebatching rebatching, Patch& patch)
      : graph_(seed.graph), rebatching_(std::move(rebatching)), patch_(patch) {
    add_neighbours(seed);
    for (size_t next = 0; next < nodes_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
      const Node& node = *nodes_[next];
      for (const Value* output : node.outputs) add_readers(*output);
      for_each_operand(node, [&](size_t index, const Shape&) {
        const Value& operand = *node.input(index);
        if (!operand.constant && rebatching_.covers(operand) && !is_broadcast_operand(node, operand))
          add_neighbours(operand);
      });
    }
  }

  // How many nodes fewer the graph would have.
  int64_t gain() const {
    int64_t gain = 0;
    std::unordered_set<const Value*> seen;
    for (const Node* node : nodes_) {
      gain -= int{node->op == Op::Gemm && rebatching_.added_axes() != 0 && node->input(2)};
      for_each_operand(*node, [&](size_t index, const Shape& shape) {
        const Value& operand = *node->input(index);
        if (operand.constant || members_.contains(operand.producer) || shape == *operand.shape()) return;
        if (!seen.insert(&operand).second) return;
        const Node* view = view_maker(operand);
        gain += int{view && !is_read_outside(operand)} - int{!view || *view->input(0)->shape() != shape};
      });
      for (const Value* output : node->outputs) {
        const Shape shape = *rebatching_.operand_shape(*output, output->rank());
        gain -= int{is_read_outside(*output)};
        for (const Use& use : output->uses())
          gain += int{is_free_view(use, graph_) && *use.node->output()->shape() == shape};
      }
    }
    return gain;
  }

  Verdict stage() {
    for (const Node* node : in_running_order(nodes_)) {
      Values inputs = node->inputs();
      for_each_operand(*node,
                       [&](size_t index, const Shape& shape) { inputs[index] = rebatched(inputs[index], shape); });
      if (!std::ranges::equal(inputs, node->inputs(), [](Value* made, Value* old) { return made || !old; })) {
        return refuse("no constant Reshape target is right for every size");
      }
      const Values outputs = add_rebatched(patch_, *node, inputs, rebatching_.added_axes());
      for (size_t index = 0; index < outputs.size(); ++index) replace(node->outputs[index], outputs[index]);
    }
    return {};
  }

 private:
  template <typename Visit>
  bool for_each_operand(const Node& node, Visit visit) const {
    for (size_t index = 0; index < node.inputs().size(); ++index) {
      if (!is_data_input(node, index)) continue;
      const int64_t rank = (is_elementwise(node.op) ? node.output() : node.input(0))->rank();
      const std::optional<Shape> shape = rebatching_.operand_shape(*node.input(index), rank);
      if (!shape) return false;
      visit(index, *shape);
    }
    return true;
  }

  bool is_read_outside(const Value& value) const {
    return std::ranges::any_of(value.uses(), [&](const Use& use) {
      if (members_.contains(use.node)) return !is_data_input(*use.node, use.index);
      return !members_.contains(value.producer) || !is_free_view(use, graph_);
    });
  }

  void add_readers(const Value& value) {
    if (value.uses().size() > kMaxRegion || !searched_.insert(&value).second) return;
    if (const Node* view = view_maker(value)) note_lender(*view);
    for (const Use& use : sorted_uses(value)) {
      if (is_free_view(use, graph_)) note_lender(*use.node);
      if (is_data_input(*use.node, use.index)) try_to_add(*use.node);
    }
  }

  void add_neighbours(const Value& value) {
    add_readers(value);
    if (value.producer) try_to_add(*value.producer);
  }

  // A view may lend its target to others only if that cannot depend on them.
  void note_lender(const Node& view) {
    if (view.op == Op::Reshape && comes_from_input_shapes(*view.input(1))) lenders_.push_back(&view);
  }

  Chain lenders_with(const Node* own) const {
    Chain lenders = lenders_;
    if (own) lenders.push_back(own);
    return lenders;
  }

  // A MatMul of rank 3 must not become a product of matrices, and later tools expect a normalization to have a batch.
  bool must_keep_rank(const Node& node) const {
    const int64_t rank = node.output()->rank();
    if (rank + rebatching_.added_axes() >= std::min<int64_t>(rank, 3)) return false;
    const bool normalizes = works_on_rows(node) || reduces(node);
    return node.op == Op::MatMul || node.op == Op::Gemm || (normalizes && !patch_.options().aggressive);
  }

  void try_to_add(const Node& node) {
    if (nodes_.size() == kMaxRegion || members_.contains(&node) || !is_free(node, graph_)) return;
    if (batch_axes(node, patch_.opset()) < std::ssize(rebatching_.from) || must_keep_rank(node)) return;
    const auto is_covered = [&](const Value* value) { return value && rebatching_.covers(*value); };
    if (!std::ranges::all_of(node.outputs, is_covered) || !for_each_operand(node, [](size_t, const Shape&) {})) return;
    if (node.op == Op::GatherElements && !is_covered(node.input(0))) return;
    // Attention has four axes as an operator, so even --aggressive gives it no more.
    const bool may_change_attention =
        patch_.options().aggressive && node.output()->rank() + rebatching_.added_axes() <= 4;
    if (!may_change_attention && is_inside_attention(node)) return;
    members_.insert(&node);
    nodes_.push_back(&node);
  }

  Value* rebatched(Value* operand, const Shape& shape) {
    Value*& made = made_[operand];
    if (made && made->shape() && *made->shape() == shape) return made;
    if (members_.contains(operand->producer)) return add_view_of(patch_, made, shape, lenders_);
    if (shape == *operand->shape()) return operand;
    const Node* view = view_maker(*operand);
    Value* source = view ? view->input(0) : operand;
    return made = add_view_of(patch_, members_.contains(source->producer) ? made_[source] : source, shape,
                              lenders_with(view));
  }

  void replace(Value* old, Value* moved) {
    made_[old] = moved;
    for (const Use& use : old->uses()) {
      if (!is_free_view(use, graph_)) continue;
      Value* result = use.node->output();
      std::ignore = patch_.replace(result, add_view_of(patch_, moved, *result->shape(), lenders_with(use.node)));
    }
    if (is_read_outside(*old)) std::ignore = patch_.replace(old, add_view_of(patch_, moved, *old->shape(), lenders_));
  }

  const Graph* graph_;
  Rebatching rebatching_;
  Patch& patch_;
  std::vector<const Node*> nodes_;
  std::unordered_set<const Node*> members_;
  std::unordered_set<const Value*> searched_;
  Chain lenders_;
  std::unordered_map<const Value*, Value*> made_;
};

// f(Reshape(x)) = Reshape(f(x)) for every operator f of a region
Verdict sink_views(Node& root, Patch& patch) {
  if (!layout_maker(root.output())) return refuse("its shapes are unknown");
  Rebatching rebatching{.from = *root.output()->shape(), .to = *root.input(0)->shape()};
  if (rebatching.from.empty() || rebatching.to.empty()) return refuse("it has no axes to keep");
  if (root.output()->type.contents) return refuse("it is shape code");
  while (rebatching.from.size() > 1 && rebatching.to.size() > 1 && rebatching.from.back() == rebatching.to.back()) {
    rebatching.from.pop_back();
    rebatching.to.pop_back();
  }
  // Where the other axes are empty, a Reshape may change even the number of rows.
  if (product(rebatching.from) != product(rebatching.to))
    return refuse("it is not proved to keep the size of the batch");
  BatchRegion later(*root.output(), rebatching, patch);
  const int64_t later_gain = later.gain();
  if (root.input(0)->graph == root.graph) {
    BatchRegion earlier(*root.input(0), {.from = rebatching.to, .to = rebatching.from}, patch);
    if (earlier.gain() > std::max<int64_t>(later_gain, 0)) return earlier.stage();
  }
  return later_gain > 0 ? later.stage() : refuse("moving it past its neighbours would save no node");
}

}  // namespace

Patterns rebatching_patterns() {
  return {
      {"SinkViews", ops_of_kind(OpKind::View), sink_views,
       "f(Reshape(x), Reshape(y)) = Reshape(f(x, y)) where the reshaped axes are only a batch, until views cancel",
       Gate::Always, Op::Other, true},
  };
}

}  // namespace onnxslim
