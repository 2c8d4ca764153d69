#include "shape_inference/contents.h"

#include "lib/dim/expression.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

// Sizes, and modest multiples of them, are taken to fit the type that the model itself puts them in.
constexpr int64_t kModestFactor = 4096;

bool is_modest_size(Dim number, int64_t limit) {
  if (!number.is_symbolic() || number.offset() < -limit / 2 || number.offset() > limit / 2) return false;
  for (const Term& term : number.polynomial()->terms) {
    if (term.coefficient < -kModestFactor || term.coefficient > kModestFactor) return false;
  }
  return !any_atom(number, [](const Atom& atom) { return atom.kind == AtomKind::Element; });
}

}  // namespace

void fill_contents(Type& to, const std::function<Dim(const Ints&)>& element_at) {
  const std::optional<int64_t> count = small_count(to.shape);
  if (!count || !has_tracked_contents(to.dtype)) return;
  std::vector<Dim> elements(*count);
  Ints position(to.shape->size());
  for (Dim& element : elements) {
    element = element_at(position);
    for (size_t axis = position.size(); axis-- > 0;) {
      if (++position[axis] < (*to.shape)[axis].offset()) break;
      position[axis] = 0;
    }
  }
  to.contents = std::move(elements);
}

Dim element_at(const Type& type, const Ints& position) {
  const size_t skipped = position.size() - type.shape->size();
  int64_t index = 0;
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    const int64_t size = (*type.shape)[axis].offset();
    const int64_t place = size == 1 ? 0 : position[skipped + axis];
    if (place < 0 || place >= size) return {};
    index = (index * size) + place;
  }
  return (*type.contents)[index];
}

void select_contents(const Type& from, Type& to, const std::function<void(Ints&)>& to_source) {
  copy_bounds(from, to);
  if (!from.contents) return;
  to.denominator = from.denominator;
  fill_contents(to, [&](Ints position) {
    to_source(position);
    return element_at(from, position);
  });
}

void copy_contents(const Type& from, Type& to) {
  copy_bounds(from, to);
  to.contents = from.contents;
  to.denominator = from.denominator;
}

void copy_bounds(const Type& from, Type& to) {
  to.low = from.low;
  to.high = from.high;
}

bool is_held_exactly(Dim number, DType dtype) {
  if (dtype == DType::Int64 || dtype == DType::Bool) return number.known();
  const int64_t significand = int64_t{1} << (dtype == DType::Float ? 24 : 53);
  const int64_t limit = dtype == DType::Int32 ? INT32_MAX : significand;
  const Interval range = number.range();
  return (range.low >= -limit && range.high <= limit) || is_modest_size(number, limit);
}

}  // namespace onnxslim
