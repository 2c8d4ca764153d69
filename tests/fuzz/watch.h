#pragma once

#include <functional>

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

/// One execution of a node in ONNX Runtime. A value is null if it is left out or is no numeric tensor.
struct Step {
  const onnx::NodeProto& node;
  int opset = 0;
  std::vector<TensorPtr> inputs;
  std::vector<TensorPtr> outputs;
  /// The runtime may hold such a result in float32.
  bool gives_float16 = false;

  const Tensor* input(size_t index) const { return index < inputs.size() ? inputs[index].get() : nullptr; }
};

/// Runs the model and shows every step, those in subgraphs too, in no particular order. It stops if the model fails.
void watch(onnx::ModelProto model, const Run& run, const std::function<void(const Step&)>& see);

}  // namespace onnxslim::fuzz
