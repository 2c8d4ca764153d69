#pragma once

#include "lib/ir/model.h"
#include "shape_inference/inference.h"

// The types that inference starts from, and the form in which it stores every type.
namespace onnxslim {

/// With every dynamic dim unknown.
Type type_from_declared(const DeclaredType& declared);
/// With a symbol for every dynamic dim.
Type type_of_input(DimTable& dims, const GraphInput& input, const InferenceOptions& options);

/// Rewrites every expression in the type by the facts in force.
void resolve_type(DimTable& dims, Type& type);
/// Brings the value's type up to date with the facts in force; a constant gets its contents the first time.
void refresh_type(DimTable& dims, Value& value);
/// Stores a rule's result, with a symbol of the value's own for each dim and small integer that is unknown.
void store_type(DimTable& dims, Value& value, Type type);

/// Whether tensors of this type carry contents and bounds.
bool has_tracked_contents(DType dtype);
/// The number of elements, if the shape is static and small enough for contents.
std::optional<int64_t> small_count(const std::optional<Shape>& shape);

}  // namespace onnxslim
