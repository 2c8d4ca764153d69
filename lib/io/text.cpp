#include "lib/io/text.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "lib/io/export.h"
#include "lib/io/import.h"

namespace onnxslim {

using namespace io;

std::unique_ptr<Model> parse_model(const std::string& text) {
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
  if (!status.IsOK()) {
    std::string message = status.ErrorMessage();
    std::ranges::replace(message, '\n', ' ');
    throw Error(message);
  }
  Source source;
  return import_model(proto.SerializeAsString(), source);
}

std::string print_model(Model& model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(export_model(model, Plan(model), encode_typed).filled())) {
    throw Error("the model is too large to print");
  }
  std::ostringstream text;
  text.precision(std::numeric_limits<double>::max_digits10);
  text << proto;
  return text.str();
}

}  // namespace onnxslim
