#pragma once

#include <optional>

#include "lib/eval/arrays.h"
#include "lib/ir/node.h"

namespace onnxslim {

/// A node to evaluate, with the type that inference gave its first output.
struct Call {
  const Node& node;
  DType dtype;
  Ints dims;

  /// Requires the input to be there.
  const TensorPtr& input(size_t index) const {
    require(node.input(index) != nullptr);
    return node.input(index)->constant;
  }
  Tensors inputs() const {
    Tensors all;
    for (size_t index = 0; index < node.inputs().size(); ++index) all.push_back(input(index));
    return all;
  }
};

template <typename T>
T required(std::optional<T> value) {
  require(value.has_value());
  return *std::move(value);
}

// Each gives null if the operator is not of its family.
TensorPtr evaluate_movement(const Call& call);
TensorPtr evaluate_elementwise(const Call& call);
TensorPtr evaluate_accumulation(const Call& call);

}  // namespace onnxslim
