#pragma once

#include <optional>

#include "apps/settings.h"

namespace onnxslim {

/// Gives nothing once it has printed the help or the version. Throws Error for wrong usage.
std::optional<Settings> parse_command_line(const Words& arguments);

}  // namespace onnxslim
