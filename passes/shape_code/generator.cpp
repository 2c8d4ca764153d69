#include "passes/shape_code/generator.h"

#include <algorithm>

#include "lib/dim/factor.h"

namespace onnxslim {
namespace {

// The earliest tensors that have a dim are the ones worth reading it from.
constexpr size_t kMaxPlaces = 16;

Type int64_tensor(const Shape& entries, bool as_list) {
  Type type = Type::tensor(DType::Int64, as_list ? Shape{std::ssize(entries)} : Shape());
  type.contents = entries;
  return type;
}

}  // namespace

void Generator::offer_source(Value& tensor) {
  if (tensor.type.kind != TypeKind::Tensor || tensor.constant) return;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const Dim dim = (*tensor.shape())[axis];
    if (!dim.is_symbolic()) continue;
    std::vector<Place>& places = places_[dim];
    if (places.size() < kMaxPlaces) places.push_back({.tensor = &tensor, .axis = axis});
  }
}

void Generator::offer_result(Value& value) {
  const Node* maker = value.producer;
  if (maker && maker->op == Op::Shape && maker->attributes.empty()) shape_of_.try_emplace(maker->input(0), &value);
  Values& values = options_for(value.type).values;
  if (values.size() < kMaxPlaces) values.push_back(&value);
}

Generator::Options& Generator::options_for(const Type& type) {
  Shape key{static_cast<int64_t>(type.dtype), type.denominator, std::ssize(*type.shape)};
  key.append_range(*type.shape);
  key.append_range(*type.contents);
  return options_[key];
}

const std::vector<Generator::Place>& Generator::places_of(Dim dim) const {
  static const std::vector<Place> kNowhere;
  const auto found = places_.find(dim);
  return found == places_.end() ? kNowhere : found->second;
}

Value* Generator::tensor(const Type& type) {
  if (!std::ranges::all_of(*type.contents, &Dim::known)) return nullptr;
  Options& options = options_for(type);
  Value* best = plan_.cheapest(options.values);
  if (options.has_new_code || (best && plan_.extra_cost(best) == 0)) return best;
  options.has_new_code = true;  // From now on, which also ends a search that leads back here.
  if (Value* fresh = plan_.cheapest(new_code(type))) options.values.push_back(fresh);
  return plan_.cheapest(options.values);
}

Value* Generator::list(const Shape& entries) { return tensor(int64_tensor(entries, true)); }
Value* Generator::number(Dim dim, bool as_list) { return tensor(int64_tensor({dim}, as_list)); }

Values Generator::new_code(const Type& type) {
  const Shape& entries = *type.contents;
  if (type.denominator != 1 || type.shape->size() > 1) return {};
  const bool as_list = type.shape->size() == 1;
  if (type.dtype != DType::Int64) {
    Value* wide = tensor(int64_tensor(entries, as_list));
    return {wide ? plan_.cast(wide, type.dtype) : nullptr};
  }
  if (const auto numbers = constants_of(entries)) {
    return {plan_.constant(tensor_from_ints(DType::Int64, *constants_of(*type.shape), *numbers))};
  }
  return entries.size() == 1 ? new_numbers(entries.front(), as_list) : new_lists(entries);
}

Values Generator::new_lists(const Shape& entries) {
  return {read_run(entries), joined(entries, false), joined(entries, true), read_any_order(entries)};
}

Values Generator::new_numbers(Dim dim, bool as_list) {
  Values ways{as_list ? read_run({dim}) : nullptr};
  for (const Place& place : places_of(dim)) {
    Value* index = plan_.constant(tensor_from_ints(DType::Int64, as_list ? Ints{1} : Ints(), {&place.axis, 1}));
    ways.push_back(plan_.gather(measured(*place.tensor), index, 0));
  }
  if (Value* other = number(dim, !as_list))
    ways.push_back(as_list ? plan_.unsqueeze(other, {0}) : plan_.squeeze(other, {0}));
  ways.push_back(computed(dim, as_list));
  return ways;
}

Value* Generator::measured(Value& tensor) {
  Value*& shape = shape_of_[&tensor];
  if (shape == nullptr) shape = plan_.add(Op::Shape, {&tensor});
  return shape;
}

// Entries that stand side by side in the shape of one tensor.
Value* Generator::read_run(const Shape& entries) {
  const auto anchor = std::ranges::find_if(entries, &Dim::is_symbolic);
  Values ways;
  for (const Place& place : places_of(*anchor)) {
    const Shape& shape = *place.tensor->shape();
    const int64_t start = place.axis - (anchor - entries.begin());
    const int64_t end = start + std::ssize(entries);
    if (start < 0 || end > std::ssize(shape) || !std::equal(entries.begin(), entries.end(), shape.begin() + start))
      continue;
    if (entries.size() == shape.size()) {
      ways.push_back(measured(*place.tensor));
    } else if (plan_.opset() >= 15) {
      ways.push_back(plan_.add(Op::Shape, {place.tensor}, {{"end", end}, {"start", start}}));
    }
  }
  return plan_.cheapest(ways);
}

Value* Generator::read_any_order(const Shape& entries) {
  Values ways;
  for (const Place& place : places_of(*std::ranges::find_if(entries, &Dim::is_symbolic))) {
    const Shape& shape = *place.tensor->shape();
    Ints axes;
    for (const Dim entry : entries) axes.push_back(std::ranges::find(shape, entry) - shape.begin());
    if (std::ranges::contains(axes, std::ssize(shape))) continue;
    ways.push_back(plan_.gather(measured(*place.tensor), plan_.ints(axes), 0));
  }
  return plan_.cheapest(ways);
}

// A Concat of runs of numbers and of single expressions, or of the longest runs that one node can read.
Value* Generator::joined(const Shape& entries, bool in_runs) {
  Values parts;
  for (auto first = entries.begin(); first != entries.end();) {
    auto last = first->is_constant() ? std::find_if(first, entries.end(), std::mem_fn(&Dim::is_symbolic)) : first + 1;
    if (in_runs && first->is_symbolic()) {
      auto end = std::find_if(first, entries.end(), std::mem_fn(&Dim::is_constant));
      if (first == entries.begin() && end == entries.end()) --end;
      while (end > last && !read_run({first, end}) && !read_any_order({first, end})) --end;
      last = std::max(last, end);
    }
    parts.push_back(list({first, last}));
    first = last;
  }
  return plan_.concat(parts, 0);
}

Value* Generator::computed(Dim dim, bool as_list) {
  const auto apply = [&](Op op, Dim a, Dim b) { return plan_.add(op, {number(a, as_list), number(b, as_list)}); };
  if (const Atom* atom = as_atom(dim)) return computed_atom(*atom, as_list);
  const std::vector<Term>& terms = dim.polynomial()->terms;
  const auto negative = std::ranges::find_if(terms, [](const Term& term) { return term.coefficient < 0; });
  if (negative != terms.end() && (terms.size() > 1 || dim.offset() != 0)) {
    return apply(Op::Sub, dim - to_dim(*negative), -to_dim(*negative));
  }
  if (dim.offset() != 0) return apply(Op::Add, dim - dim.offset(), dim.offset());
  const Term factor = common_factor({dim});
  if (terms.size() > 1 && to_dim(factor) == 1) return apply(Op::Add, dim - to_dim(terms.back()), to_dim(terms.back()));
  const int64_t scale = terms.size() == 1 ? terms.front().coefficient : factor.coefficient;
  const Dim right = scale == 1 ? factor.atoms.back()->dim() : scale;
  return apply(Op::Mul, exact_div(dim, right), right);
}

Value* Generator::computed_atom(const Atom& atom, bool as_list) {
  const auto apply = [&](Op op) {
    return plan_.add(op, {number(atom.operands[0], as_list), number(atom.operands[1], as_list)});
  };
  // Div rounds toward zero, and Min and Max take integers from opset 12.
  if (atom.kind == AtomKind::FloorDiv && provably_nonnegative(atom.operands[0]) &&
      provably_positive(atom.operands[1])) {
    return apply(Op::Div);
  }
  if (plan_.opset() < 12 || (atom.kind != AtomKind::Min && atom.kind != AtomKind::Max)) return nullptr;
  return apply(atom.kind == AtomKind::Min ? Op::Min : Op::Max);
}

}  // namespace onnxslim
