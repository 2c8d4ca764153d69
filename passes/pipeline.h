#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Alternates inference with passes and patterns until nothing changes, and leaves the model inferred and annotated.
void slim(Session& session);

}  // namespace onnxslim
