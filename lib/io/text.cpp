#include "lib/io/text.h"

#include <fmt/format.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "lib/io/export.h"
#include "lib/io/import.h"
#include "lib/io/tags.h"

namespace onnxslim {

using namespace io;

namespace {

// libonnx prints no numbers for float16 and the like, though it parses their bits as integers. So such a tensor is
// printed as int32 with a last dim that stands for its type, and the text is put right afterwards.
constexpr int64_t kMarkedDim = -7'000'000'000;

void encode_printable(wire::Encoder& out, const TensorPtr& tensor) {
  encode_typed(out, tensor);
  const DType dtype = tensor->dtype;
  if (bit_width(dtype) > 16 || is_integer(dtype) || dtype == DType::Bool) return;
  out.number(tag::tensor::kDims, kMarkedDim - static_cast<int64_t>(dtype));
  out.number(tag::tensor::kDType, static_cast<int64_t>(DType::Int32));
}

std::string with_true_types(std::string text) {
  for (int number = 1; name_of(dtype_from_number(number)) != "undefined"; ++number) {
    const std::string mark = fmt::format("{}]", kMarkedDim - number);
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) {
      const size_t start = text.rfind("int32[", at);
      const bool is_scalar = text[at - 1] == '[';
      text.replace(at - 1, mark.size() + 1, is_scalar ? "" : "]");
      text.replace(start, std::string_view("int32").size(), name_of(dtype_from_number(number)));
    }
  }
  return text;
}

}  // namespace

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
  if (!proto.ParseFromString(export_model(model, Plan(model), encode_printable).filled())) {
    throw Error("the model is too large to print");
  }
  std::ostringstream text;
  text.precision(std::numeric_limits<double>::max_digits10);
  text << proto;
  return with_true_types(text.str());
}

}  // namespace onnxslim
