#pragma once

#include "patterns/patch.h"

namespace onnxslim {

/// Whether a filled patch is well typed, spares protected and quantized nodes, and keeps to the rank and size rules.
Verdict check_promise(const Patch& patch, const Patch::Effect& effect);

/// Whether it also lowers the cost. Every pattern's patch must, which is why rewriting comes to an end.
Verdict admit(const Patch& patch);

}  // namespace onnxslim
