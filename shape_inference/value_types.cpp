#include "shape_inference/value_types.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lib/dim/dim_table.h"
#include "shape_inference/dim_names.h"

namespace onnxslim {
namespace {

constexpr uint64_t kNeverStale = UINT64_MAX;
constexpr int64_t kMaxListOfSymbols = 16;
constexpr int64_t kMaxCountForBounds = 4096;
constexpr int64_t kMaxDenominator = 1024;

// Floats get contents only as fractions that float arithmetic holds exactly.
void read_fractions(const Tensor& tensor, Type& type) {
  const std::vector<double> numbers = tensor.to_doubles();
  for (int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2) {
    std::vector<Dim> numerators;
    for (const double number : numbers) {
      const double scaled = number * static_cast<double>(denominator);
      if (!(std::abs(scaled) <= 0x1p24) || (number == 0 && std::signbit(number))) return;
      if (scaled != std::floor(scaled)) break;
      numerators.emplace_back(static_cast<int64_t>(scaled));
    }
    if (numerators.size() == numbers.size()) {
      type.contents = std::move(numerators);
      type.denominator = denominator;
      return;
    }
  }
}

void bound_by(std::span<const int64_t> numbers, Type& type) {
  if (numbers.empty()) return;
  type.low = std::ranges::min(numbers);
  type.high = std::ranges::max(numbers);
}

void bound_by_contents(Type& type) {
  if (!type.contents || type.denominator != 1) return;
  if (type.contents->size() == 1 && type.contents->front().known()) {
    type.low = type.high = type.contents->front();
  } else if (const auto numbers = constants_of(*type.contents)) {
    bound_by(*numbers, type);
  }
}

void read_contents(const Tensor& tensor, Type& type) {
  if (!has_tracked_contents(tensor.dtype)) return;
  if (is_float(tensor.dtype)) {
    if (tensor.count() <= kMaxListOfSymbols) read_fractions(tensor, type);
    bound_by_contents(type);
  } else if (tensor.count() <= kMaxCountForBounds) {
    const Ints numbers = tensor.to_ints();
    if (tensor.count() <= kMaxContents) type.contents = to_shape(numbers);
    bound_by(numbers, type);
  }
}

void complete_contents(DimTable& dims, const Value& value, Type& type) {
  const std::optional<int64_t> count = small_count(type.shape);
  if (!type.contents || std::ssize(*type.contents) != count || std::ranges::none_of(*type.contents, &Dim::known)) {
    type.contents.reset();
    type.denominator = 1;
    if (count && (type.low == type.high || *count == 0)) type.contents.emplace(*count, type.low);
  }
  if (count && *count <= kMaxListOfSymbols && type.shape->size() <= 1 && is_integer(type.dtype)) {
    if (!type.contents) type.contents.emplace(*count);
    for (int index = 0; index < *count; ++index) {
      Dim& element = (*type.contents)[index];
      if (!element.known()) element = dims.resolve(dims.symbol(AtomKind::Element, value.id, index));
    }
  }
  bound_by_contents(type);
  if (type.dtype == DType::Bool && !(type.low.known() && type.high.known())) {
    type.low = 0;
    type.high = 1;
  }
}

}  // namespace

bool has_tracked_contents(DType dtype) {
  return dtype == DType::Int64 || dtype == DType::Int32 || dtype == DType::Bool || dtype == DType::Float ||
         dtype == DType::Double;
}

std::optional<int64_t> small_count(const std::optional<Shape>& shape) {
  if (!shape) return std::nullopt;
  int64_t count = 1;
  for (const Dim dim : *shape) {
    if (!dim.is_constant() || dim.offset() < 0 || dim.offset() > kMaxContents) return std::nullopt;
    count = std::min(count * dim.offset(), kMaxContents + 1);
  }
  return count <= kMaxContents ? std::optional(count) : std::nullopt;
}

Type type_from_declared(const DeclaredType& declared) {
  Type type{.kind = declared.kind, .dtype = declared.dtype};
  if (!declared.element.empty()) type.element = std::make_shared<Type>(type_from_declared(declared.element.front()));
  if (declared.shape) {
    type.shape.emplace();
    for (const DeclaredDim& dim : *declared.shape) type.shape->push_back(dim.value >= 0 ? Dim(*dim.value) : Dim());
  }
  return type;
}

Type type_of_input(DimTable& dims, const GraphInput& input, const InferenceOptions& options) {
  Type type = type_from_declared(input.port.type);
  if (!options.use_input_shapes) type.shape.reset();
  if (!type.shape) return type;
  const std::vector<DeclaredDim>& declared = *input.port.type.shape;
  // A runtime checks the values that it is fed against the declaration, but not the default.
  if (input.default_value && input.default_value->dims.size() != declared.size()) return Type::tensor(type.dtype, {});
  for (int axis = 0; axis < std::ssize(declared); ++axis) {
    Dim& dim = (*type.shape)[axis];
    if (dim.known() && (!input.default_value || dim == input.default_value->dims[axis])) continue;
    const std::string& name = declared[axis].name;
    const bool is_named = !is_placeholder_name(name) && std::ranges::count(declared, name, &DeclaredDim::name) == 1;
    dim = dims.symbol(AtomKind::InputDim, input.value->id, axis,
                      is_named ? name : fmt::format("{}[{}]", input.port.name, axis),
                      is_named && options.trust_dim_names);
  }
  return type;
}

void resolve_type(DimTable& dims, Type& type) {
  const auto resolve = [&](Dim& dim) {
    if (dim.is_symbolic()) dim = dims.resolve(dim);
  };
  if (type.shape) std::ranges::for_each(*type.shape, resolve);
  if (type.contents) std::ranges::for_each(*type.contents, resolve);
  resolve(type.low);
  resolve(type.high);
  resolve(type.length);
  if (type.element) {
    auto element = std::make_shared<Type>(*type.element);
    resolve_type(dims, *element);
    type.element = std::move(element);
  }
  if (type.items) {
    auto items = std::make_shared<std::vector<Type>>(*type.items);
    for (Type& item : *items) resolve_type(dims, item);
    type.items = std::move(items);
  }
}

void refresh_type(DimTable& dims, Value& value) {
  if (value.type_epoch == kNeverStale || value.type_epoch == dims.epoch()) return;
  if (value.constant) {
    read_contents(*value.constant, value.type);
    value.type_epoch = kNeverStale;
  } else {
    resolve_type(dims, value.type);
    value.type_epoch = dims.epoch();
  }
}

void store_type(DimTable& dims, Value& value, Type type) {
  resolve_type(dims, type);
  if (type.shape) {
    for (int axis = 0; axis < std::ssize(*type.shape); ++axis) {
      Dim& dim = (*type.shape)[axis];
      if (!dim.known()) dim = dims.resolve(dims.symbol(AtomKind::UnknownDim, value.id, axis));
    }
  }
  if (type.kind == TypeKind::Tensor && has_tracked_contents(type.dtype)) {
    complete_contents(dims, value, type);
  } else {
    type.contents.reset();
    type.low = type.high = Dim();
  }
  value.type = std::move(type);
  value.type_epoch = dims.epoch();
}

}  // namespace onnxslim
