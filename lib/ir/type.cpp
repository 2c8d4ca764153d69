#include "lib/ir/type.h"

#include <fmt/format.h>

namespace onnxslim {
namespace {

std::string spell(TypeKind kind, DType dtype, const std::string& shape, const std::string& element) {
  switch (kind) {
    case TypeKind::Tensor:
      return fmt::format("{}{}", name_of(dtype), shape);
    case TypeKind::SparseTensor:
      return fmt::format("sparse_tensor({}{})", name_of(dtype), shape);
    case TypeKind::Sequence:
      return fmt::format("seq({})", element);
    case TypeKind::Map:
      return fmt::format("map({}, {})", name_of(dtype), element);
    case TypeKind::Optional:
      return fmt::format("optional({})", element);
    case TypeKind::Unknown:
      break;
  }
  return "?";
}

std::string spell(const std::vector<DeclaredDim>& dims) {
  std::string text;
  for (const DeclaredDim& dim : dims) {
    if (!text.empty()) text += ", ";
    if (dim.value) {
      text += std::to_string(*dim.value);
    } else {
      text += dim.name.empty() ? "?" : dim.name;
    }
  }
  return "[" + text + "]";
}

}  // namespace

std::string to_string(const Type& type) {
  return spell(type.kind, type.dtype, type.shape ? to_string(*type.shape) : "[...]",
               type.element ? to_string(*type.element) : "?");
}

std::string to_string(const DeclaredType& type) {
  return spell(type.kind, type.dtype, type.shape ? spell(*type.shape) : "[...]",
               type.element.empty() ? "?" : to_string(type.element.front()));
}

}  // namespace onnxslim
