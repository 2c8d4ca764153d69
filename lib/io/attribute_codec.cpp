#include "lib/io/attribute_codec.h"

#include <cstring>

#include "lib/io/tags.h"

namespace onnxslim::io {
namespace {

using namespace tag::attribute;

/// The kind of attribute that keeps its value in this field.
Kind kind_of(wire::Tag tag) {
  // clang-format off
  switch (tag) {
    case kFloat: return Kind::Float;
    case kInt: return Kind::Int;
    case kString: return Kind::String;
    case kTensor: return Kind::Tensor;
    case kGraph: return Kind::Graph;
    case kFloats: case kPackedFloats: return Kind::Floats;
    case kInts: case kPackedInts: return Kind::Ints;
    case kStrings: return Kind::Strings;
    case kTensors: return Kind::Tensors;
    case kGraphs: return Kind::Graphs;
    case kSparseTensor: case kSparseTensors: return Kind::Other;
    default: return Kind::Undefined;
  }
  // clang-format on
}

void append_floats(std::string_view packed, std::vector<float>& numbers) {
  if (packed.size() % sizeof(float) != 0) throw wire::Malformed();
  const size_t start = numbers.size();
  numbers.resize(start + (packed.size() / sizeof(float)));
  packed.copy(reinterpret_cast<char*>(numbers.data() + start), packed.size());
}

/// Folds the fields of one kind into a value. A writer may leave out a field that holds 0.
template <typename T, typename Add>
T collect(std::string_view message, Kind kind, Add add) {
  T value{};
  for (const wire::Field& field : wire::Fields(message)) {
    if (kind_of(field.tag) == kind) add(value, field);
  }
  return value;
}

OpaqueAttribute opaque(std::string_view message, Source& source) {
  std::string unnamed;
  for (const std::string whole = self_contained(message, Message::Attribute, source);
       const wire::Field& field : wire::Fields(whole)) {
    if (field.tag != kName) unnamed += field.whole;
  }
  return {.bytes = std::move(unnamed)};
}

template <typename T>
TensorPtr tensor_of(DType dtype, Ints dims, std::span<const T> numbers) {
  const auto bytes = std::as_bytes(numbers);
  return tensor_from_bytes(dtype, std::move(dims), {bytes.begin(), bytes.end()});
}

TensorPtr tensor_of(Ints dims, std::vector<std::string> strings) {
  return std::make_shared<Tensor>(DType::String, std::move(dims), nullptr, std::move(strings));
}

struct ValueEncoder {
  wire::Encoder& out;
  const DataEncoder& encode_data;
  const std::function<void(const Graph&)>& encode_graph;

  Kind operator()(int64_t value) const {
    out.number(kInt, value);
    return Kind::Int;
  }
  Kind operator()(float value) const {
    out.real(kFloat, value);
    return Kind::Float;
  }
  Kind operator()(const std::string& value) const {
    out.text(kString, value);
    return Kind::String;
  }
  Kind operator()(const Ints& values) const {
    for (const int64_t value : values) out.number(kInts, value);
    return Kind::Ints;
  }
  Kind operator()(const std::vector<float>& values) const {
    for (const float value : values) out.real(kFloats, value);
    return Kind::Floats;
  }
  Kind operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) out.text(kStrings, value);
    return Kind::Strings;
  }
  Kind operator()(const TensorPtr& tensor) const {
    out.message(kTensor, [&] { encode_tensor(out, tensor, {}, encode_data); });
    return Kind::Tensor;
  }
  Kind operator()(const Graph* graph) const {
    out.message(kGraph, [&] { encode_graph(*graph); });
    return Kind::Graph;
  }
  Kind operator()(const std::vector<Graph*>& graphs) const {
    for (const Graph* graph : graphs) out.message(kGraphs, [&] { encode_graph(*graph); });
    return Kind::Graphs;
  }
  Kind operator()(const OpaqueAttribute& attribute) const {
    out.put(attribute.bytes);
    return Kind::Other;
  }
};

}  // namespace

Attribute decode_attribute(std::string_view message, Source& source,
                           const std::function<Graph*(std::string_view)>& decode_graph) {
  Attribute attribute;
  Kind stated = Kind::Undefined;
  Kind seen = Kind::Undefined;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == kName) {
      attribute.name = field.bytes;
    } else if (field.tag == kKind) {
      stated = static_cast<Kind>(std::min<uint64_t>(field.number, static_cast<uint64_t>(Kind::Other)));
    } else if (kind_of(field.tag) != Kind::Undefined) {
      seen = kind_of(field.tag);
    } else if (field.tag != kReference) {
      attribute.extra += field.whole;
    }
  }
  const Kind kind = stated == Kind::Undefined ? seen : stated;
  using Field = const wire::Field&;
  const auto only_message = [&] { return collect<std::string_view>(message, kind, wire::set_once); };
  switch (kind) {
    case Kind::Int:
      attribute.value = wire::find(message, kInt).number;
      break;
    case Kind::Float:
      attribute.value = collect<float>(message, kind, [](float& to, Field f) { std::memcpy(&to, f.bytes.data(), 4); });
      break;
    case Kind::String:
      attribute.value = std::string(wire::find(message, kString).bytes);
      break;
    case Kind::Ints:
      attribute.value = collect<Ints>(message, kind, [](Ints& to, Field f) { wire::append_varints(f.bytes, to); });
      break;
    case Kind::Floats:
      attribute.value =
          collect<std::vector<float>>(message, kind, [](auto& to, Field f) { append_floats(f.bytes, to); });
      break;
    case Kind::Strings:
      attribute.value =
          collect<std::vector<std::string>>(message, kind, [](auto& to, Field f) { to.emplace_back(f.bytes); });
      break;
    case Kind::Tensor:
      attribute.value = decode_tensor(only_message(), source).tensor;
      break;
    case Kind::Graph:
      attribute.value = decode_graph(only_message());
      break;
    case Kind::Graphs:
      attribute.value =
          collect<std::vector<Graph*>>(message, kind, [&](auto& to, Field f) { to.push_back(decode_graph(f.bytes)); });
      break;
    default:
      attribute.value = opaque(message, source);
      attribute.extra.clear();
  }
  return attribute;
}

void encode_attribute(wire::Encoder& out, const Attribute& attribute, const DataEncoder& encode_data,
                      const std::function<void(const Graph&)>& encode_graph) {
  out.text(kName, attribute.name);
  const Kind kind = std::visit(ValueEncoder{out, encode_data, encode_graph}, attribute.value);
  out.put(attribute.extra);
  if (kind != Kind::Other) out.number(kKind, static_cast<int64_t>(kind));
}

TensorPtr constant_of(const Attribute& attribute) {
  const auto as = [&]<typename T>(std::string_view name, std::in_place_type_t<T>) {
    return attribute.name == name ? std::get_if<T>(&attribute.value) : nullptr;
  };
  using std::in_place_type;
  if (const auto* tensor = as("value", in_place_type<TensorPtr>)) return *tensor;
  if (const auto* one = as("value_int", in_place_type<int64_t>)) return tensor_of(DType::Int64, {}, std::span(one, 1));
  if (const auto* one = as("value_float", in_place_type<float>)) return tensor_of(DType::Float, {}, std::span(one, 1));
  if (const auto* one = as("value_string", in_place_type<std::string>)) return tensor_of({}, {*one});
  if (const auto* list = as("value_ints", in_place_type<Ints>)) {
    return tensor_of(DType::Int64, {std::ssize(*list)}, std::span(*list));
  }
  if (const auto* list = as("value_floats", in_place_type<std::vector<float>>)) {
    return tensor_of(DType::Float, {std::ssize(*list)}, std::span(*list));
  }
  if (const auto* list = as("value_strings", in_place_type<std::vector<std::string>>)) {
    return tensor_of({std::ssize(*list)}, *list);
  }
  return nullptr;
}

}  // namespace onnxslim::io
