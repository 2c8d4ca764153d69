#pragma once

#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

/// The shape of an input, or the one size of every dim of a name.
struct InputShape {
  std::string name;  // Empty for a model's only input.
  std::vector<DeclaredDim> dims;
};

/// The input of this name, or the only one without a default if the name is empty. Throws Error.
GraphInput& input_named(Graph& graph, const std::string& name);

/// Changes the declared inputs and nothing else. Throws Error for a name or a rank that the model does not have.
void declare_input_shapes(Graph& graph, const std::vector<InputShape>& shapes);

/// Gives the inputs these shapes, and the outputs those that follow. Throws Error, naming the node, if the graph cannot
/// accept them or relies on a size that they change.
void set_input_shapes(Model& model, const std::vector<InputShape>& shapes);

/// In a model inferred under new input shapes, makes the outputs declare what follows from them.
void redeclare_outputs(Graph& graph);

/// A number, an input dim's name, or neither.
DeclaredDim declared_dim(Dim dim);

}  // namespace onnxslim
