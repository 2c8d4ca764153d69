#pragma once

#include <unordered_map>
#include <vector>

#include "lib/dim/expression.h"
#include "passes/shape_code/plan.h"

namespace onnxslim {

/// Finds the cheapest code for a tensor of expressions, given what a plan has chosen so far. It uses only what it has
/// been offered, so a caller that offers values in the graph's order gets no cycle.
class Generator {
 public:
  explicit Generator(ShapePlan& plan) : plan_(plan) {}

  /// A tensor whose dims may be read.
  void offer_source(Value& tensor);
  /// A tensor of known contents.
  void offer_result(Value& value);

  /// A tensor with the type, shape and contents of `type`, or null.
  Value* tensor(const Type& type);
  /// An int64 list, or null.
  Value* list(const Shape& entries);

 private:
  struct Options {
    Values values;
    bool has_new_code = false;
  };
  struct Place {
    Value* tensor = nullptr;
    int64_t axis = 0;
  };

  Options& options_for(const Type& type);
  Values new_code(const Type& type);
  Values new_lists(const Shape& entries);
  Values new_numbers(Dim dim, bool as_list);
  Value* number(Dim dim, bool as_list);
  Value* measured(Value& tensor);
  Value* read_run(const Shape& entries);
  Value* read_any_order(const Shape& entries);
  Value* joined(const Shape& entries, bool in_runs);
  Value* computed(Dim dim, bool as_list);
  Value* computed_atom(const Atom& atom, bool as_list);
  const std::vector<Place>& places_of(Dim dim) const;

  ShapePlan& plan_;
  std::unordered_map<Shape, Options, DimHash> options_;
  std::unordered_map<Dim, std::vector<Place>, DimHash> places_;
  std::unordered_map<const Value*, Value*> shape_of_;
};

}  // namespace onnxslim
