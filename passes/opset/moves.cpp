#include "passes/opset/moves.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxslim {
namespace {

/// An attribute that became an input.
struct Move {
  enum class Kind : uint8_t { List, OneInList, Integer, Number, FloatNumber, FloatList };
  Op op;
  int opset;
  std::string_view attribute;
  size_t input;
  Kind kind = Kind::List;
};

const std::vector<Move>& moves() {
  using enum Move::Kind;
  static const std::vector<Move> kMoves = {
      {Op::Upsample, 9, "scales", 1, FloatList},
      {Op::Slice, 10, "starts", 1},
      {Op::Slice, 10, "ends", 2},
      {Op::Slice, 10, "axes", 3},
      {Op::TopK, 10, "k", 1, OneInList},
      {Op::Clip, 11, "min", 1, Number},
      {Op::Clip, 11, "max", 2, Number},
      {Op::Pad, 11, "pads", 1},
      {Op::Pad, 11, "value", 2, Number},
      {Op::Dropout, 12, "ratio", 1, FloatNumber},
      {Op::Squeeze, 13, "axes", 1},
      {Op::Unsqueeze, 13, "axes", 1},
      {Op::Split, 13, "split", 1},
      {Op::ReduceSum, 13, "axes", 1},
      {Op::DFT, 20, "axis", 2, Integer},
  };
  return kMoves;
}

void move_to_input(Node& node, Editor& editor, const Move& move) {
  Value* input = nullptr;
  if (const auto* list = node.find<Ints>(move.attribute)) {
    if (!list->empty() || node.op == Op::Slice || node.op == Op::Pad || node.op == Op::Unsqueeze)
      input = editor.ints(*list);
  } else if (const auto* integer = node.find<int64_t>(move.attribute)) {
    input = move.kind == Move::Kind::Integer ? editor.scalar(DType::Int64, *integer) : editor.ints({*integer});
  } else if (const auto* floats = node.find<std::vector<float>>(move.attribute)) {
    const std::vector<double> numbers(floats->begin(), floats->end());
    input = editor.constant(tensor_from_doubles(DType::Float, {std::ssize(numbers)}, numbers));
  } else if (const auto* number = node.find<float>(move.attribute); number && (node.op != Op::Pad || *number != 0)) {
    const DType dtype = move.kind == Move::Kind::Number ? node.input(0)->dtype() : DType::Float;
    need(is_numeric(dtype), "its element type is not known");
    input = editor.scalar(dtype, *number);
  }
  remove_attribute(node.attributes, move.attribute);
  if (input) node.set_input(move.input, input);
}

void move_to_attribute(Node& node, const Move& move) {
  using enum Move::Kind;
  const Value* input = node.input(move.input);
  if (!input) return;
  const std::string computed = fmt::format("its input '{}' is computed at run time", move.attribute);
  if (move.kind == Number || move.kind == FloatNumber) {
    const auto number = scalar_in(input);
    need(number.has_value(), computed);
    set_attribute(node.attributes, move.attribute, static_cast<float>(*number));
  } else if (move.kind == FloatList) {
    need(input->constant != nullptr, computed);
    const std::vector<double> numbers = input->constant->to_doubles();
    set_attribute(node.attributes, move.attribute, std::vector<float>(numbers.begin(), numbers.end()));
  } else {
    const auto list = ints_in(input);
    need(list && (move.kind == List || list->size() == 1), computed);
    if (move.kind != List) set_attribute(node.attributes, move.attribute, list->front());
    if (move.kind == List && !list->empty()) set_attribute(node.attributes, move.attribute, *list);
  }
  node.set_input(move.input, nullptr);
}

}  // namespace

void move_parameters(Node& node, Editor& editor, int opset, Way way) {
  const auto make = [&](const Move& move) {
    if (move.opset != opset || move.op != node.op) return;
    way == Way::Up ? move_to_input(node, editor, move) : move_to_attribute(node, move);
  };
  std::ranges::for_each(moves(), make);
  if (info_of(node.op).kind == OpKind::Reduction && node.op != Op::ReduceSum) make({node.op, 18, "axes", 1});
}

}  // namespace onnxslim
