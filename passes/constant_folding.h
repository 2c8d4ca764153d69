#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Replaces nodes by their results, where these are known before run time and the size rule allows.
void fold_constants(Session& session);

}  // namespace onnxslim
