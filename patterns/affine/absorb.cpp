#include "patterns/affine/absorb.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "patterns/fusion/algebra.h"
#include "patterns/idioms.h"

namespace onnxslim {
namespace {

constexpr int kMostVisits = 48;
constexpr size_t kMostReaders = 3;

constexpr auto kWeighted =
    std::to_array({Op::Conv, Op::ConvTranspose, Op::Gemm, Op::BatchNormalization, Op::InstanceNormalization,
                   Op::GroupNormalization, Op::LayerNormalization, Op::RMSNormalization});
constexpr auto kPassing =
    std::to_array({Op::MatMul, Op::Gather, Op::GatherElements, Op::Slice, Op::Tile, Op::Expand, Op::Transpose,
                   Op::Split, Op::Concat, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Relu, Op::LeakyRelu});

// The map in terms of the input of a view, if one axis there holds all that it varies with.
std::optional<Affine> before_view(const Affine& map, const Shape& from, const Shape& to) {
  if (map.is_uniform()) return map;
  const Dim inner = product(std::span(to).subspan(map.axis + 1));
  const int64_t period = std::ssize(map.scale);
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    const int64_t run = exact_div(inner, product(std::span(from).subspan(axis + 1))).constant().value_or(0);
    const int64_t size = from[axis].constant().value_or(0);
    if (run <= 0 || run > size || size > kMostChannels || size % (run * period) != 0) continue;
    Affine before{axis, Numbers(size), Numbers(size)};
    for (int64_t index = 0; index < size; ++index) {
      before.scale[index] = map.scale[index / run % period];
      before.shift[index] = map.shift[index / run % period];
    }
    return before;
  }
  return std::nullopt;
}

// Rebuilds the nodes from a value back to constants that can take the map. Paths may part and meet again, as in a
// rotary embedding, but only under one factor for the whole tensor.
class Absorber {
 public:
  explicit Absorber(Patch& patch) : patch_(patch) {}

  Value* run(Value* x, const Affine& map) {
    graph_ = x->graph;
    Value* result = into(x, map);
    // A node that something else still needed would be computed twice.
    const auto is_freed = [](const Rebuilt& one) { return one.reads == one.old->uses().size(); };
    if (!result || !std::ranges::all_of(rebuilt_, is_freed)) return nullptr;
    for (const auto& [old, replacement] : other_pieces_) {
      if (!patch_.replace(old, replacement).accepted()) return nullptr;
    }
    return result;
  }

 private:
  struct Rebuilt {
    const Value* old;
    Value* mapped;
    Numbers scale;
    size_t reads;
  };

  Value* into(Value* x, const Affine& map) {
    if (x->constant) return is_one_factor(map) && has_one_use(x) ? mapped_constant(patch_, x, map, 0) : nullptr;
    if (const auto known = std::ranges::find(rebuilt_, x, &Rebuilt::old); known != rebuilt_.end()) {
      ++known->reads;
      return is_one_factor(map) && known->scale == map.scale ? known->mapped : nullptr;
    }
    const bool may_be_shared = branches_ > 0 && is_one_factor(map) && x->uses().size() <= kMostReaders;
    if (++visits_ > kMostVisits || x->graph != graph_ || !(has_one_use(x) || may_be_shared) || !may_absorb(x))
      return nullptr;
    Value* mapped = x->producer->op == Op::Split ? through_split(*x->producer, x, map) : through(*x->producer, map);
    if (mapped) rebuilt_.push_back({x, mapped, map.scale, 1});
    return mapped;
  }

  static bool is_one_factor(const Affine& map) { return map.is_uniform() && !map.shifts(); }

  // The node with the map moved into one of its inputs. A failure leaves no trace.
  Value* through_input(const Node& node, size_t index, const Affine& map) {
    const std::vector<Rebuilt> rebuilt = rebuilt_;
    const size_t pieces = other_pieces_.size();
    Values inputs = node.inputs();
    inputs[index] = into(inputs[index], map);
    if (inputs[index]) return patch_.add_like(node, inputs);
    rebuilt_ = rebuilt;
    other_pieces_.resize(pieces);
    return nullptr;
  }

  Value* through(const Node& node, const Affine& map) {
    if (Value* mapped = absorb_into_weights(patch_, node, map)) return mapped;
    if (node.outputs.size() != 1 || std::ranges::contains(kWeighted, node.op)) return nullptr;
    if (node.op == Op::Transpose) {
      const auto perm = transpose_perm(node);
      return perm ? through_input(node, 0, {map.is_uniform() ? map.axis : (*perm)[map.axis], map.scale, map.shift})
                  : nullptr;
    }
    if (is_view(node)) {
      const auto before =
          node.input(0)->shape() ? before_view(map, *node.input(0)->shape(), *node.output()->shape()) : std::nullopt;
      return before ? through_input(node, 0, *before) : nullptr;
    }
    if (node.op == Op::Relu || node.op == Op::LeakyRelu) {
      return !map.shifts() && std::ranges::min(map.scale) > 0 ? through_input(node, 0, map) : nullptr;
    }
    if (info_of(node.op).kind == OpKind::Broadcasting && (node.input(0)->constant || node.input(1)->constant)) {
      return through_constant(node, map);
    }
    // A larger factor could make the values on the way overflow.
    if (!is_one_factor(map) || std::abs(map.scale.front()) > 1 || map.scale.front() == 0) return nullptr;
    if (node.op == Op::Add || node.op == Op::Sub || node.op == Op::Concat) return through_all(node, map);
    Value* mapped = through_input(node, 0, map);
    return !mapped && (node.op == Op::Mul || node.op == Op::MatMul) ? through_input(node, 1, map) : mapped;
  }

  Value* through_all(const Node& node, const Affine& map) {
    Values inputs = node.inputs();
    ++branches_;
    const bool mapped = std::ranges::all_of(inputs, [&](Value*& input) {
      input = into(input, map);
      return input != nullptr;
    });
    --branches_;
    return mapped ? patch_.add_like(node, inputs) : nullptr;
  }

  Value* through_constant(const Node& node, const Affine& map) {
    const size_t index = node.input(0)->constant ? 0 : 1;
    Values inputs = node.inputs();
    Value*& constant = inputs[index];
    Value*& x = inputs[1 - index];
    if (!constant->constant || x->constant || x->type.shape != node.output()->type.shape ||
        !may_change(node, *constant, map))
      return nullptr;
    const int64_t rank = node.output()->rank();
    Affine of_constant = map;
    if (node.op == Op::Add || node.op == Op::Sub) {
      if (map.shifts() &&
          (constant->constant->count() > kMostChannels ||
           !can_be_summed(largest_magnitude(constant->constant->to_doubles()) * largest_magnitude(map.scale),
                          largest_magnitude(map.shift)))) {
        return nullptr;
      }
      if (map.scales()) x = into(x, map.without_shift());
      for (double& shift : of_constant.shift) shift = node.op == Op::Sub && index == 1 ? -shift : shift;
    } else {
      if (map.shifts()) return nullptr;
      if (!has_one_use(constant) && constant->constant->count() > 1 && is_one_factor(map) &&
          std::abs(map.scale[0]) <= 1 && node.op == Op::Mul) {
        if (Value* mapped = through_input(node, 1 - index, map)) return mapped;  // A shared table stays shared.
      }
      for (double& factor : of_constant.scale) factor = node.op == Op::Div && index == 1 ? 1 / factor : factor;
    }
    constant = x ? mapped_constant(patch_, constant, of_constant, rank) : nullptr;
    return constant ? patch_.add_like(node, inputs) : nullptr;
  }

  // Of an idiom's constants, only a normalization's scale and bias are free.
  bool may_change(const Node& node, const Value& constant, const Affine& map) const {
    if (!must_stay_recognisable(node, patch_.options().aggressive)) return true;
    return constant.rank() == 1 && constant.constant->count() > 1 && map.is_along(node.output()->rank() - 1) &&
           idiom_of(node) == Idiom::Normalization;
  }

  Value* through_split(const Node& split, const Value* piece, const Affine& map) {
    const auto axis = axis_of(split, 0);
    const auto sizes = axis ? split_sizes(split) : std::nullopt;
    const auto numbers = sizes ? constants_of(*sizes) : std::nullopt;
    if (!numbers || !map.is_along(*axis) || std::ranges::contains(split.outputs, nullptr)) return nullptr;
    const size_t index = std::ranges::find(split.outputs, piece) - split.outputs.begin();
    const bool are_halves = branches_ > 0 && is_one_factor(map) && numbers->size() == 2 && *axis == piece->rank() - 1;
    Affine whole{*axis, {}, {}};
    for (size_t other = 0; other < numbers->size(); ++other) {
      if ((*numbers)[other] > kMostChannels) return nullptr;
      const Affine part = (other == index ? map : Affine()).spread(*axis, (*numbers)[other]);
      whole.scale.append_range(part.scale);
      whole.shift.append_range(part.shift);
    }
    Values inputs = split.inputs();
    inputs[0] = whole.scale.empty() ? nullptr : into(inputs[0], are_halves ? map : whole);
    if (!inputs[0]) return nullptr;
    const Values pieces = patch_.add_like(split, inputs, split.attributes);
    for (size_t other = 0; other < pieces.size(); ++other) {
      if (other != index && are_halves) rebuilt_.push_back({split.outputs[other], pieces[other], map.scale, 0});
      if (other != index && !are_halves) other_pieces_.emplace_back(split.outputs[other], pieces[other]);
    }
    return pieces[index];
  }

  Patch& patch_;
  const Graph* graph_ = nullptr;
  std::vector<Rebuilt> rebuilt_;
  std::vector<std::pair<Value*, Value*>> other_pieces_;
  int visits_ = 0;
  int branches_ = 0;
};

}  // namespace

bool may_absorb(const Value* x) {
  const Node* node = x->producer;
  if (!node || node->contradictory || !x->shape()) return false;
  return std::ranges::contains(kWeighted, node->op) || std::ranges::contains(kPassing, node->op) || is_view(*node);
}

Value* absorb(Patch& patch, Value* x, const Affine& map) { return Absorber(patch).run(x, map); }

}  // namespace onnxslim
