// Layout operators joined across operators that treat each row alike.
#include <algorithm>

#include "patterns/idioms.h"
#include "patterns/layout/axis_moves.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

// The input that carries the rows, if the node has only constants beside it and treats each row alike.
Value* rows_of(const Node& node, int opset) {
  Value* rows = nullptr;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    Value* input = node.input(index);
    if (!input || (input->constant && (!is_data_input(node, index) || input->rank() <= 1))) continue;
    if (rows || !is_data_input(node, index)) return nullptr;
    rows = input;
  }
  if (!rows || rows->rank() < 2 || node.outputs.size() != 1 || node.output()->rank() != rows->rank()) return nullptr;
  const bool keeps_rows = node.op == Op::Gemm || works_on_rows(node) || is_elementwise(node.op);
  return keeps_rows && batch_axes(node, opset) >= rows->rank() - 1 ? rows : nullptr;
}

// Two chains of layout operators with only row-wise operators between them.
class Sandwich {
 public:
  Sandwich(const Node& root, Patch& patch) : patch_(patch), second_(chain_before(root.output())) {
    Value* value = second_.empty() ? nullptr : second_.front()->input(0);
    while (value && value->uses().size() == 1 && value->producer && filling_.size() < kMaxChain) {
      Value* rows = value->producer->contradictory ? nullptr : rows_of(*value->producer, patch.opset());
      if (rows == nullptr) break;
      filling_.insert(filling_.begin(), value->producer);
      value = rows;
    }
    if (!filling_.empty() && value->uses().size() == 1) first_ = chain_before(value);
  }

  Verdict join() {
    const auto has_transpose = [](const Chain& chain) {
      return std::ranges::contains(chain, Op::Transpose, &Node::op);
    };
    if (!has_transpose(first_) || !has_transpose(second_))
      return refuse("no row-wise operator parts it from a Transpose");
    const auto first = reordering_of(first_);
    const auto second = reordering_of(second_);
    const auto is_idiom = [&](const Node* node) { return must_stay_recognisable(*node, patch_.options().aggressive); };
    if (!first || !second || std::ranges::any_of(filling_, is_idiom)) return refuse("the operators between must stay");
    Value* x = first_.front()->input(0);
    Value* result = second_.back()->output();
    const Dim row_before = first_.back()->output()->shape()->back();
    const Dim row_after = filling_.back()->output()->shape()->back();

    std::optional<Reordering> joined = first->with_rows(row_before, row_after);
    if (joined && has_rows(*x, row_before) && joined->append(*second)) {
      return patch_.replace(result, add_layout(add_filling(x), *joined, *result->shape()));
    }
    joined = first;
    const std::optional<Reordering> early = second->with_rows(row_after, row_before);
    if (!early || !has_rows(*result, row_after) || !joined->append(*early))
      return refuse("both Transposes break up rows");
    Shape shape = *result->shape();
    shape.back() = row_before;
    return patch_.replace(result, add_filling(add_layout(x, *joined, shape)));
  }

 private:
  bool has_rows(const Value& value, Dim length) const {
    const int64_t least = std::ranges::contains(filling_, Op::MatMul, &Node::op) ? 3 : 2;
    return value.rank() >= std::min(least, filling_.front()->output()->rank()) && value.shape()->back() == length;
  }

  Value* add_filling(Value* rows) {
    for (const Node* node : filling_) {
      if (!rows || !rows->shape()) return nullptr;
      Value* old = rows_of(*node, patch_.opset());
      Values inputs = node->inputs();
      std::ranges::replace(inputs, old, rows);
      rows = add_rebatched(patch_, *node, inputs, rows->rank() - old->rank()).front();
    }
    return rows;
  }

  Value* add_layout(Value* x, const Reordering& reordering, const Shape& shape) {
    if (!x || !x->shape()) return nullptr;
    const auto spelling = cheapest_spelling(reordering, *x->shape(), shape, second_, patch_.opset());
    return spelling ? add_spelling(patch_, x, *spelling, shape, second_) : nullptr;
  }

  Patch& patch_;
  Chain first_;
  std::vector<const Node*> filling_;
  Chain second_;
};

// T(f(T(x))) = T(T(f(x))) = f(T(T(x))), with views among them, if f is row-wise and a Transpose moves whole rows.
Verdict layout_across_rows(Node& root, Patch& patch) { return Sandwich(root, patch).join(); }

}  // namespace

Patterns row_patterns() {
  return {
      {"LayoutAcrossRows",
       {Op::Transpose},
       layout_across_rows,
       "T(f(T(x))) = T(f(x)), with views among them, if f is row-wise and one Transpose moves whole rows"},
  };
}

}  // namespace onnxslim
