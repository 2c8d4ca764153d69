#pragma once

#include <functional>

#include "lib/ir/tensor.h"
#include "shape_inference/context.h"

// How the contents and bounds of tensors pass through operators.
namespace onnxslim {

/// Gives `to`, if it is small, the element `element_at(position)` at each position.
void fill_contents(Type& to, const std::function<Dim(const Ints&)>& element_at);

/// The element of a tensor that has contents. Leading entries of `position` and axes of size 1 broadcast.
Dim element_at(const Type& type, const Ints& position);

/// For operators that only select elements: `to` gets the bounds of `from` and, at each position, the element at
/// the position that `to_source` turns it into.
void select_contents(const Type& from, Type& to, const std::function<void(Ints&)>& to_source);

/// For operators that keep the elements in order.
void copy_contents(const Type& from, Type& to);
void copy_bounds(const Type& from, Type& to);

/// Whether a tensor of this type surely holds the number exactly.
bool is_held_exactly(Dim number, DType dtype);

/// Each sets what it names on the result of an elementwise node, whose type and shape are already there.
void compute_contents(Context& context);
void compute_bounds(Context& context);

}  // namespace onnxslim
