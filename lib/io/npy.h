#pragma once

#include <string>
#include <string_view>

#include "lib/ir/tensor.h"

namespace onnxslim {

/// An array of numbers or booleans in NumPy's .npy format, of either byte order and either axis order. Throws Error.
TensorPtr parse_npy(std::string_view bytes);

/// The same from a file, which the error names.
TensorPtr read_npy(const std::string& path);

}  // namespace onnxslim
