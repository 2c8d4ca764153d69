#pragma once

#include <string_view>

namespace onnxslim {

std::string_view version();

}  // namespace onnxslim
