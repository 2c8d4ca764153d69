#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

/// RNN, GRU and LSTM.
void recurrent(Context& context) {
  const Node& node = context.node;
  const bool batch_first = node.int_or("layout", 0) != 0;
  const Shape x = shape_of_rank(context, 0, 3);
  const Dim steps = x[batch_first ? 1 : 0];
  const Dim batch = x[batch_first ? 0 : 1];
  const Dim directions = node.string_or("direction", "") == "bidirectional" ? 2 : 1;
  const Dim hidden = node.int_or("hidden_size", 0) > 0 ? node.int_or("hidden_size", 0) : context.dim(2, 2);
  // The quantized LSTM stores its weights transposed.
  if (node.domain.empty()) context.require_equal(x[2], shape_of_rank(context, 1, 3)[2]);

  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  for (const size_t initial : {5, 6}) {
    const Shape given = shape_of_rank(context, initial, 3);
    for (size_t axis = 0; axis < 3; ++axis) context.require_equal(given[axis], state[axis]);
  }
  context.set(0, context.dtype(0),
              batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  context.set(1, context.dtype(0), state);
  context.set(2, context.dtype(0), state);
}

Dim frequency_bins(Dim length, bool one_sided) { return one_sided ? floor_div(length, 2) + 1 : length; }

void dft(Context& context) {
  require_rank_at_least(context, 0, 2);
  const Node& node = context.node;
  Dim axis = context.opset() >= 20 ? -2 : node.int_or("axis", 1);
  if (context.has_input(2)) axis = context.scalar(2);
  const bool one_sided = node.int_or("onesided", 0) != 0;
  std::optional<Shape> shape = context.input(0).shape;
  if (!shape) return context.set(0, context.dtype(0), std::nullopt);
  // What the inverse of a one-sided transform gives depends on the version of the runtime.
  if (one_sided && node.int_or("inverse", 0) != 0) return context.set(0, context.dtype(0), Shape(shape->size()));
  if (axis.is_constant()) {
    const Dim length = context.has_input(1) ? context.scalar(1) : context.dim(0, axis.offset());
    shape = shape_with(context, 0, axis.offset(), frequency_bins(length, one_sided));
  } else if (one_sided || context.has_input(1)) {
    shape = Shape(shape->size());
  }
  shape->back() = 2;
  context.set(0, context.dtype(0), shape);
}

void stft(Context& context) {
  const Dim length = context.has_input(3) ? context.scalar(3) : context.dim(2, 0);
  const Dim travel = context.dim(0, 1) - length;
  context.require_at_least(travel, 0);
  const Dim bins = frequency_bins(length, context.node.int_or("onesided", 1) != 0);
  context.set(0, context.dtype(0), Shape{context.dim(0, 0), floor_div(travel, context.scalar(1)) + 1, bins, 2});
}

void window(Context& context) {
  context.set(0, dtype_or(context.node, "output_datatype", DType::Float), Shape{context.scalar(0)});
}

void mel_weight_matrix(Context& context) {
  context.set(0, dtype_or(context.node, "output_datatype", DType::Float),
              Shape{frequency_bins(context.scalar(1), true), context.scalar(0)});
}

}  // namespace

Rules signal_rules() {
  return {
      {"BlackmanWindow", window},
      {"DFT", dft},
      {"GRU", recurrent},
      {"HammingWindow", window},
      {"HannWindow", window},
      {"LSTM", recurrent},
      {"MelWeightMatrix", mel_weight_matrix},
      {"RNN", recurrent},
      {"STFT", stft},
      {"DynamicQuantizeLSTM", recurrent, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
