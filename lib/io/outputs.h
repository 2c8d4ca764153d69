#pragma once

#include "lib/ir/model.h"

// In a file, each output of a graph needs a value of its own from that graph. Writing adds a copy or an Identity.
namespace onnxslim {

/// Whether such an output is written as a copy of the constant.
bool is_worth_copying(const Value& value);

/// Makes those copies and takes out those Identity nodes, so that the model is the same before it is written and after
/// it is read again.
void settle_outputs(Model& model);

}  // namespace onnxslim
