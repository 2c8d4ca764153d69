#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Makes a slimmed model compute in `to`, which is Float16 or Float. What needs float's range or precision keeps it,
/// between Casts. Inputs and outputs change type too, unless `keep_io_types` is set. Slim the model again afterwards.
void convert_dtype(Session& session, DType to, bool keep_io_types);

}  // namespace onnxslim
