#pragma once

#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

/// Writes an inferred model's types into Value::annotation, and corrects what they disprove in the declared types of
/// its outputs and of its subgraphs' ports. Returns a warning for each output that it corrects.
std::vector<std::string> annotate(Model& model);

}  // namespace onnxslim
