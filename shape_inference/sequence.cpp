#include "lib/ops/parameters.h"
#include "lib/ops/sequences.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/type_algebra.h"

namespace onnxslim {
namespace {

void sequence_empty(Context& context) {
  context.output() = sequence_of_items({}, dtype_or(context.node, "dtype", DType::Float));
}

void sequence_construct(Context& context) {
  std::vector<Type> items;
  items.reserve(context.node.inputs().size());
  for (size_t index = 0; index < context.node.inputs().size(); ++index) items.push_back(context.input(index));
  context.output() = sequence_of_items(std::move(items), context.dtype(0));
}

void sequence_insert(Context& context) {
  const Type& sequence = context.input(0);
  const auto position = sequence.items ? sequence_position(context.node, sequence.items->size()) : std::nullopt;
  if (position) {
    std::vector<Type> items = *sequence.items;
    items.insert(items.begin() + *position, context.input(1));
    context.output() = sequence_of_items(std::move(items), context.dtype(1));
  } else {
    const Type inserted = outline(context.input(1));
    Type element = sequence.length == 0 ? inserted : join(element_of(sequence), inserted);
    context.output() = sequence_of(std::move(element), sequence.length + 1);
  }
}

void sequence_erase(Context& context) {
  const Type& sequence = context.input(0);
  const auto position = sequence.items ? sequence_position(context.node, sequence.items->size()) : std::nullopt;
  if (position) {
    std::vector<Type> items = *sequence.items;
    items.erase(items.begin() + *position);
    context.output() = sequence_of_items(std::move(items), element_of(sequence).dtype);
  } else {
    context.require_at_least(sequence.length, 1);
    context.output() = sequence_of(element_of(sequence), sequence.length - 1);
  }
}

void sequence_at(Context& context) {
  const Type& sequence = context.input(0);
  const auto position = sequence.items ? sequence_position(context.node, sequence.items->size()) : std::nullopt;
  context.output() = position ? (*sequence.items)[*position] : element_of(sequence);
  const Dim index = context.scalar(1);
  if (index.is_constant()) context.require_at_least(sequence.length - max(index + 1, -index), 0);
  const auto chunk = sequence_chunk(context.node);
  if (!chunk || !context.output().shape) return;
  // The last chunk may be shorter.
  Dim& size = (*context.output().shape)[chunk->axis];
  const Shape& whole = *context.node.input(0)->producer->input(0)->shape();
  if (!size.known()) size = slice_extent(*chunk, whole[chunk->axis]).count;
}

void sequence_length(Context& context) {
  context.set(0, DType::Int64, Shape());
  context.output().contents = Shape{context.input(0).length};
  context.output().low = 0;
}

void split_to_sequence(Context& context) {
  const Node& node = context.node;
  const int64_t axis = node.int_or("axis", 0);
  const bool keepdims = node.int_or("keepdims", 1) != 0;
  const auto piece = [&](Dim size) {
    Type type = Type::tensor(context.dtype(0), shape_with(context, 0, axis, size));
    if (type.shape && !keepdims) type.shape->erase(type.shape->begin() + context.axis(axis, context.rank(0)));
    // With `split` the spec ignores `keepdims`, and ONNX Runtime does not.
    if (!keepdims && context.has_input(1)) type.shape.reset();
    return type;
  };
  if (const auto sizes = sequence_split_sizes(node)) {
    std::vector<Type> items;
    for (const Dim size : *sizes) {
      context.require_at_least(size, 0);
      items.push_back(piece(size));
    }
    context.output() = sequence_of_items(std::move(items), context.dtype(0));
    return;
  }
  const Dim total = context.dim(0, axis);
  Dim chunk = 1;
  if (context.has_input(1)) chunk = context.rank(1) == 0 ? context.scalar(1) : Dim();
  const bool even = floor_mod(total, chunk) == 0 || chunk == 1;
  const Dim length = context.rank(1) == 1 ? context.dim(1, 0) : ceil_div(total, chunk);
  context.output() = sequence_of(piece(even ? chunk : Dim()), length);
}

void concat_from_sequence(Context& context) {
  const Type& sequence = context.input(0);
  const Type element = element_of(sequence);
  if (!element.shape) return context.set(0, element.dtype, std::nullopt);
  Shape shape = *element.shape;
  const bool stacks = context.node.int_or("new_axis", 0) != 0;
  const int64_t axis = context.axis(context.node.int_or("axis", 0), std::ssize(shape) + (stacks ? 1 : 0));
  if (sequence.items) {
    for (int64_t index = 0; index < std::ssize(shape); ++index) {
      const bool sums = !stacks && index == axis;
      if (sums) shape[index] = 0;
      for (const Type& item : *sequence.items) {
        const Dim size = (*item.shape)[index];
        // ONNX Runtime lets an empty part misfit, so this is no contradiction.
        if (!sums && provably_different(shape[index], size)) return context.set(0, element.dtype, std::nullopt);
        shape[index] = sums ? shape[index] + size : context.require_equal(shape[index], size);
      }
    }
  } else if (!stacks) {
    shape[axis] = shape[axis] * sequence.length;
  }
  if (stacks) shape.insert(shape.begin() + axis, sequence.length);
  context.set(0, element.dtype, shape);
}

// An optional counts as a container of length 0 or 1.

void optional(Context& context) {
  if (context.has_input(0)) {
    context.output() = sequence_of(context.input(0), 1);
    context.output().kind = TypeKind::Optional;
  } else {
    infer_with_libonnx(context);  // It reads the attribute that holds a type.
    context.output().length = 0;
  }
}

void optional_has_element(Context& context) {
  const Type& input = context.input(0);
  Dim present = context.has_input(0) ? Dim() : 0;
  if (input.kind == TypeKind::Optional) present = input.length;
  // A runtime may pass an absent optional on under its element's type, so only a computed value is surely there.
  const Value* value = context.node.input(0);
  const bool plain = input.kind == TypeKind::Tensor || input.kind == TypeKind::Sequence;
  if (plain && (value->producer || value->constant)) present = 1;
  context.set(0, DType::Bool, Shape());
  if (present.is_constant()) context.output().contents = Shape{present};
}

void optional_get_element(Context& context) {
  const Type& input = context.input(0);
  context.output() = input.kind == TypeKind::Optional ? element_of(input) : input;
}

}  // namespace

Rules sequence_rules() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", optional},
      {"OptionalGetElement", optional_get_element},
      {"OptionalHasElement", optional_has_element},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", sequence_construct},
      {"SequenceEmpty", sequence_empty},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength", sequence_length},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace onnxslim
