#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Computes once what several nodes compute alike. Small constants count as equal by value, large ones by identity.
void merge_common_subexpressions(Session& session);

/// Stores equal constants once. Run it after the patterns, which fold nothing into a large weight that is shared.
void merge_duplicate_weights(Session& session);

}  // namespace onnxslim
