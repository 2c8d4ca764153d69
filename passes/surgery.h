#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "passes/input_shapes.h"

namespace onnxslim {

/// A value of the main graph that becomes an input or an output. Where it has another type, a Cast is added.
struct Cut {
  std::string name;
  DType dtype = DType::Undefined;
};

/// Changes to the interface that the user asks for.
struct Surgery {
  std::vector<Cut> inputs;
  std::vector<Cut> outputs;
  std::vector<InputShape> input_shapes;
  bool freeze_initializers = false;

  bool empty() const { return inputs.empty() && outputs.empty() && input_shapes.empty() && !freeze_initializers; }
};

/// Leaves the model uninferred, and returns warnings. Throws Error.
std::vector<std::string> operate(Model& model, const Surgery& surgery);

/// The names at which the main graph can be cut.
std::unordered_set<std::string> value_names(const Model& model);

}  // namespace onnxslim
