#include "lib/io/type_codec.h"

#include <algorithm>
#include <array>

#include "lib/io/tags.h"
#include "lib/limits.h"

namespace onnxslim::io {
namespace {

using namespace tag::type;

constexpr int kMaxTypeDepth = 32;

struct Spelling {
  TypeKind kind;
  wire::Tag tag;
  wire::Tag element;  // 0 for the kinds that have a shape instead.
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {TypeKind::Tensor, kTensor, 0},
    {TypeKind::SparseTensor, kSparseTensor, 0},
    {TypeKind::Sequence, kSequence, kElement},
    {TypeKind::Optional, kOptional, kElement},
    {TypeKind::Map, kMap, kMapValue},
});

DeclaredDim decode_dim(std::string_view message) {
  DeclaredDim dim;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == tag::dim::kValue) dim = {.value = field.number, .denotation = dim.denotation};
    if (field.tag == tag::dim::kName) dim = {.name = std::string(field.bytes), .denotation = dim.denotation};
    if (field.tag == tag::dim::kDenotation) dim.denotation = field.bytes;
  }
  return dim;
}

std::vector<DeclaredDim> decode_shape(std::string_view message) {
  std::vector<DeclaredDim> dims;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == kDim) dims.push_back(decode_dim(field.bytes));
    if (dims.size() > kMaxRank) throw Error("it has more dims than the limit of " + std::to_string(kMaxRank));
  }
  return dims;
}

void encode_shape(wire::Encoder& out, const std::vector<DeclaredDim>& dims) {
  for (const DeclaredDim& dim : dims) {
    out.message(kDim, [&] {
      dim.value ? out.number(tag::dim::kValue, *dim.value) : out.text_if_any(tag::dim::kName, dim.name);
      out.text_if_any(tag::dim::kDenotation, dim.denotation);
    });
  }
}

}  // namespace

DeclaredType decode_type(std::string_view message, int depth) {
  if (depth > kMaxTypeDepth)
    throw Error("its type is nested deeper than the limit of " + std::to_string(kMaxTypeDepth));
  DeclaredType type;
  std::string_view body;
  for (const wire::Field& field : wire::Fields(message)) {
    const auto* spelling = std::ranges::find(kSpellings, field.tag, &Spelling::tag);
    if (spelling == kSpellings.end()) {
      type.extra += field.whole;
      continue;
    }
    wire::set_once(body, field);
    type.kind = spelling->kind;
    for (const wire::Field& part : wire::Fields(body)) {
      if (part.tag == kDType) type.dtype = dtype_from_number(part.number);
      if (part.tag == spelling->element) type.element = {decode_type(part.bytes, depth + 1)};
      if (part.tag == kShape && spelling->element == 0) type.shape = decode_shape(part.bytes);
    }
  }
  return type;
}

Port decode_port(std::string_view message) {
  Port port;
  std::string_view type;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == tag::value_info::kName) {
      port.name = field.bytes;
    } else if (field.tag == tag::value_info::kType) {
      wire::set_once(type, field);
    } else {
      port.extra += field.whole;
    }
  }
  port.type = decode_type(type);
  return port;
}

void encode_type(wire::Encoder& out, const DeclaredType& type) {
  const auto* spelling = std::ranges::find(kSpellings, type.kind, &Spelling::kind);
  if (spelling != kSpellings.end()) {
    out.message(spelling->tag, [&] {
      if (type.dtype != DType::Undefined) out.number(kDType, static_cast<int64_t>(type.dtype));
      if (spelling->element == 0) {
        if (type.shape) out.message(kShape, [&] { encode_shape(out, *type.shape); });
      } else if (!type.element.empty()) {
        out.message(spelling->element, [&] { encode_type(out, type.element.front()); });
      }
    });
  }
  out.put(type.extra);
}

void encode_value_info(wire::Encoder& out, wire::Tag tag, std::string_view name, const DeclaredType& type,
                       std::string_view extra) {
  out.message(tag, [&] {
    out.text(tag::value_info::kName, name);
    if (type.kind != TypeKind::Unknown || !type.extra.empty()) {
      out.message(tag::value_info::kType, [&] { encode_type(out, type); });
    }
    out.put(extra);
  });
}

DeclaredType static_type(DType dtype, const Ints& dims) {
  DeclaredType type{.kind = TypeKind::Tensor, .dtype = dtype, .shape = std::vector<DeclaredDim>()};
  for (const int64_t dim : dims) type.shape->push_back({.value = dim});
  return type;
}

}  // namespace onnxslim::io
