#pragma once

#include "patterns/session.h"

namespace onnxslim {

/// Respells the model in place for another opset of the default domain, older or newer, and leaves it uninferred.
/// An operator that the target lacks is written out. Throws Error, naming a node that cannot be converted.
void convert_opset(Session& session, int opset);

}  // namespace onnxslim
