#include <algorithm>

#include "patterns/attention/support.h"
#include "patterns/cleanup/pieces.h"
#include "patterns/fusion/algebra.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr int64_t kLargestTable = 1 << 24;

// The value of which this is the first or the second half along the last axis, or null.
Value* whole_of(const Value* half, bool second) {
  const auto piece = piece_in(half);
  const bool fits = piece && half->rank() == piece->x->rank() && piece->axis == half->rank() - 1 &&
                    piece->count.is_constant() && piece->count != 0 && piece->size() == piece->count * 2 &&
                    piece->first == (second ? piece->count : 0);
  return fits ? piece->x : nullptr;
}

// Whether the second half along the last axis repeats the first.
bool has_equal_halves(const Value* table, int depth = 0) {
  if (table->rank() < 1 || depth > 8) return false;
  if (table->shape()->back() == 1) return true;
  if (table->constant) {
    if (table->constant->count() > kLargestTable) return false;
    const std::vector<double> numbers = table->constant->to_doubles();
    const auto width = static_cast<size_t>(table->constant->dims.back());
    for (size_t index = 0; index < numbers.size(); ++index) {
      if (index % width < width / 2 && numbers[index] != numbers[index + (width / 2)]) return false;
    }
    return true;
  }
  const Node* node = table->producer;
  if (!node || node->inputs().empty()) return false;
  const int64_t last = table->rank() - 1;
  const auto repeats = [&](const Value* input) {
    return !input || input->rank() == 0 || has_equal_halves(input, depth + 1);
  };
  if (is_elementwise(node->op)) return std::ranges::all_of(node->inputs(), repeats);
  if (node->op == Op::Concat)
    return node->inputs().size() == 2 && node->input(0) == node->input(1) && axis_of(*node, 0) == last;
  const Value* source = node->input(0);
  if (!source || source->rank() < 1 || source->shape()->back() != table->shape()->back()) return false;
  const auto slices = node->op == Op::Slice ? slice_axes(*node) : std::nullopt;
  const auto perm = node->op == Op::Transpose ? transpose_perm(*node) : std::nullopt;
  const bool keeps_rows = is_view(*node) || node->op == Op::Expand || (perm && perm->back() == last) ||
                          (slices && !std::ranges::contains(*slices, last, &SliceAxis::axis)) ||
                          (node->op == Op::Gather && axis_of(*node, 0).value_or(source->rank()) < source->rank() - 1);
  return keeps_rows && repeats(source);
}

/// `Concat(-second, first) * factor`, along the last axis.
struct Turn {
  Value* second = nullptr;
  Value* first = nullptr;
  Value* factor = nullptr;
};

std::optional<Turn> turn_of(const Node* mul) {
  if (!mul || mul->op != Op::Mul || mul->contradictory) return std::nullopt;
  for (const Value* turned : mul->inputs()) {
    const Node* concat = made_by(turned, Op::Concat);
    const Node* neg = concat && concat->inputs().size() == 2 ? made_by(concat->input(0), Op::Neg) : nullptr;
    if (neg && has_one_use(turned) && has_one_use(neg->output()) && turned->shape() &&
        axis_of(*concat, 0) == turned->rank() - 1) {
      return Turn{neg->input(0), concat->input(1), other_input(*mul, turned)};
    }
  }
  return std::nullopt;
}

/// `x * cos + Concat(-second half, first half) * sin`, with x as `[B, H, S, D]`.
struct Rotation {
  Value* x = nullptr;
  Value* cos = nullptr;
  Value* sin = nullptr;
};

std::optional<Rotation> rotation_of(const Node* add) {
  if (!add || add->op != Op::Add || add->output()->rank() != 4) return std::nullopt;
  for (const Value* term : add->inputs()) {
    const auto turn = turn_of(sole_producer(term));
    Value* x = turn ? whole_of(turn->first, false) : nullptr;
    const Node* straight = x ? made_by(other_input(*add, term), Op::Mul) : nullptr;
    if (straight && whole_of(turn->second, true) == x && std::ranges::contains(straight->inputs(), x) &&
        x->type.shape == add->output()->type.shape) {
      return Rotation{x, other_input(*straight, x), turn->factor};
    }
  }
  return std::nullopt;
}

// From an input of the model, as a later value might depend on what it is needed for. Null if none has it.
Value* size_from_inputs(Patch& patch, const Graph& graph, Dim size) {
  if (size.is_constant()) return patch.ints({size.offset()});
  for (const GraphInput& input : graph.inputs) {
    for (int64_t axis = 0; axis < input.value->rank(); ++axis) {
      if (input.value->shape()->at(axis) == size) return size_of(patch, input.value, axis);
    }
  }
  return graph.parent() ? size_from_inputs(patch, *graph.parent(), size) : nullptr;
}

// `[B, S, D / 2]`, as the operator wants it. Null if the table is not one for all heads.
Value* half_table(Patch& patch, Value* table, const Shape& shape, Value* repeats) {
  if (table->rank() < 2 || !has_equal_halves(table)) return nullptr;
  Shape dims = *table->shape();
  dims.insert(dims.begin(), 4 - dims.size(), 1);
  if (dims != Shape{dims[0] == 1 ? 1 : shape[0], 1, shape[2], shape[3]}) return nullptr;
  Value* rows = view_as(patch, table, {dims[0], dims[2], dims[3]});
  const SliceAxis half{2, 0, shape[3].offset() / 2};
  if (rows) rows = patch.slice(rows, {&half, 1});
  if (!rows || dims[0] == shape[0]) return rows;
  return repeats ? patch.add(Op::Expand, {rows, repeats}) : nullptr;
}

// All rotations by one pair of tables are fused together, which pays for preparing the tables.
Verdict fuse_rotary(Node& root, Patch& patch) {
  const auto rotation = rotation_of(&root);
  if (!rotation) return refuse("it does not end a rotation of two halves");
  if (!is_float_or_half(rotation->x)) return refuse("ONNX Runtime has no kernel for this element type");
  const Shape& shape = *rotation->x->shape();
  Value* batch = size_from_inputs(patch, *root.graph, shape[0]);
  Value* repeats = batch ? patch.concat({batch, patch.ints({1, 1})}, 0) : nullptr;  // ONNX Runtime does not broadcast.
  Value* cos = half_table(patch, rotation->cos, shape, repeats);
  Value* sin = cos ? half_table(patch, rotation->sin, shape, repeats) : nullptr;
  if (!sin) return refuse("its tables are not proved to serve all heads and both halves");
  for (const Use& use : rotation->sin->uses()) {
    const Node* add = use.node->op == Op::Mul ? use.node->output()->only_reader() : nullptr;
    const auto other = add && add->graph == root.graph ? rotation_of(add) : std::nullopt;
    if (!other || other->cos != rotation->cos || other->sin != rotation->sin) continue;
    if (*other->x->shape() != Shape{shape[0], other->x->shape()->at(1), shape[2], shape[3]}) continue;
    std::ignore = patch.replace(add->output(), patch.add(Op::RotaryEmbedding, {other->x, cos, sin}));
  }
  return {};
}

Verdict move_sign(Node& root, Patch& patch) {
  const auto turn = turn_of(&root);
  if (!turn || !is_float(turn->factor->dtype())) return refuse("it does not multiply a Concat that starts with a Neg");
  if (may_introduce(patch, Op::RotaryEmbedding) && rotation_of(root.output()->only_reader()))
    return refuse("it may become a RotaryEmbedding");
  const auto sizes_of = [](const Turn& one) {
    return one.first->shape() && one.second->shape()
               ? constants_of(Shape{one.second->shape()->back(), one.first->shape()->back()})
               : std::nullopt;
  };
  const auto sizes = sizes_of(*turn);
  if (!sizes || std::ranges::max(*sizes) > 4096 || turn->factor->rank() < 1 ||
      turn->factor->shape()->back() != sizes->front() + sizes->back()) {
    return refuse("the factor has no fixed number for each place");
  }
  std::vector<double> signs(sizes->front(), -1);
  signs.resize(signs.size() + sizes->back(), 1);
  Value* factor = patch.add(
      Op::Mul, {turn->factor, patch.constant(tensor_from_doubles(turn->factor->dtype(), {std::ssize(signs)}, signs))});
  for (const Use& use : turn->factor->uses()) {
    const auto other = use.node->graph == root.graph ? turn_of(use.node) : std::nullopt;
    if (!other || other->factor != turn->factor || sizes_of(*other) != sizes) continue;
    Value* swapped = patch.concat({other->second, other->first}, other->first->rank() - 1);
    std::ignore = patch.replace(use.node->output(), patch.add(Op::Mul, {swapped, factor}));
  }
  return {};
}

}  // namespace

Patterns rotary_patterns() {
  return {
      {"RotaryEmbedding",
       {Op::Add},
       fuse_rotary,
       "x * cos + Concat(-x2, x1) * sin = RotaryEmbedding(x, cos, sin), where x1 and x2 are the halves of x",
       Gate::ChosenOpset,
       Op::RotaryEmbedding},
      {"SignIntoFactor",
       {Op::Mul},
       move_sign,
       "Concat(-a, b) * s = Concat(a, b) * (s * signs), for all that share s",
       Gate::Aggressive},
  };
}

}  // namespace onnxslim
