#include "shape_inference/type_algebra.h"

#include <algorithm>

namespace onnxslim {
namespace {

/// Longer sequences are described by their common element alone, so that building one is not quadratic.
constexpr size_t kMaxItems = 256;

std::optional<Shape> join_lists(const std::optional<Shape>& a, const std::optional<Shape>& b,
                                const DimJoin& join_dims) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Shape joined(a->size());
  std::ranges::transform(*a, *b, joined.begin(), join_dims);
  return joined;
}

bool same_dim(Dim a, Dim b) { return a == b || (!a.known() && !b.known()); }

}  // namespace

Type join(const Type& a, const Type& b, const DimJoin& join_dims) {
  if (a.kind != b.kind) return {};
  Type joined{.kind = a.kind,
              .dtype = a.dtype == b.dtype ? a.dtype : DType::Undefined,
              .shape = join_lists(a.shape, b.shape, join_dims)};
  if (joined.shape && a.denominator == b.denominator && constants_of(*joined.shape)) {
    joined.contents = join_lists(a.contents, b.contents, join_dims);
    if (joined.contents) joined.denominator = a.denominator;
  }
  joined.low = min(a.low, b.low);
  joined.high = max(a.high, b.high);
  joined.length = join_dims(a.length, b.length);
  if (a.length == 0 || b.length == 0) {
    joined.element = a.length == 0 ? b.element : a.element;
  } else if (a.element && b.element) {
    joined.element = std::make_shared<const Type>(join(*a.element, *b.element, join_dims));
  }
  return joined;
}

Type map_dims(Type type, const std::function<Dim(Dim)>& change) {
  const auto update = [&](Dim& dim) {
    if (dim.known()) dim = change(dim);
  };
  if (type.shape) std::ranges::for_each(*type.shape, update);
  if (type.contents) std::ranges::for_each(*type.contents, update);
  update(type.low);
  update(type.high);
  update(type.length);
  if (type.element) type.element = std::make_shared<const Type>(map_dims(*type.element, change));
  if (type.items) {
    std::vector<Type> items;
    for (const Type& item : *type.items) items.push_back(map_dims(item, change));
    type.items = std::make_shared<const std::vector<Type>>(std::move(items));
  }
  return type;
}

Type outline(const Type& type) {
  Type result{.kind = type.kind, .dtype = type.dtype, .shape = type.shape, .length = type.length};
  if (type.element) result.element = std::make_shared<const Type>(outline(*type.element));
  return result;
}

bool same_outline(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype || !same_dim(a.length, b.length)) return false;
  if (a.shape.has_value() != b.shape.has_value()) return false;
  if (a.shape && !std::ranges::equal(*a.shape, *b.shape, same_dim)) return false;
  return a.element && b.element ? same_outline(*a.element, *b.element) : a.element == b.element;
}

DeclaredType to_declared(const Type& type, const std::function<std::string(Dim)>& name_of_dim) {
  DeclaredType declared{.kind = type.kind, .dtype = type.dtype};
  if (type.shape) {
    declared.shape.emplace().reserve(type.shape->size());
    for (const Dim dim : *type.shape) {
      declared.shape->push_back({.value = dim.constant(), .name = dim.is_symbolic() ? name_of_dim(dim) : ""});
    }
  }
  if (type.element) declared.element.push_back(to_declared(*type.element, name_of_dim));
  return declared;
}

Type sequence_of(Type element, Dim length) {
  return {.kind = TypeKind::Sequence, .element = std::make_shared<const Type>(std::move(element)), .length = length};
}

Type sequence_of_items(std::vector<Type> items, DType dtype) {
  Type common = items.empty() ? Type::tensor(dtype, std::nullopt) : outline(items.front());
  for (const Type& item : items) common = join(common, item);
  Type sequence = sequence_of(std::move(common), std::ssize(items));
  if (items.size() <= kMaxItems) sequence.items = std::make_shared<const std::vector<Type>>(std::move(items));
  return sequence;
}

Type element_of(const Type& container) { return container.element ? *container.element : Type(); }

}  // namespace onnxslim
