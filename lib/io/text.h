#pragma once

#include <memory>
#include <string>

#include "lib/ir/model.h"

namespace onnxslim {

/// Parses ONNX's text format. Throws Error.
std::unique_ptr<Model> parse_model(const std::string& text);

/// The model in ONNX's text format, with every digit, so that parse_model gives it back.
std::string print_model(Model& model);

}  // namespace onnxslim
