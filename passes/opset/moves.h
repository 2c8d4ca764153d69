#pragma once

#include <string>

#include "lib/error.h"
#include "passes/opset/editor.h"

namespace onnxslim {

/// Across the line between an opset and the one before it.
enum class Way : uint8_t { Up, Down };

inline void need(bool condition, std::string_view reason) {
  if (!condition) throw Error(std::string(reason));
}

/// Respells the parameters that are attributes before `opset` and inputs from it on. Throws Error.
void move_parameters(Node& node, Editor& editor, int opset, Way way);

}  // namespace onnxslim
