#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Computes the sizes that operators still need at run time afresh from their expressions, once for the whole graph,
/// where that takes fewer nodes than the code that is there.
void regenerate_shape_code(Session& session);

}  // namespace onnxslim
