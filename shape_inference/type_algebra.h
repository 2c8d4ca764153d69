#pragma once

#include <functional>
#include <string>

#include "lib/ir/type.h"

namespace onnxslim {

/// One dim that describes two, or unknown.
using DimJoin = std::function<Dim(Dim, Dim)>;
inline Dim if_equal(Dim a, Dim b) { return a == b ? a : Dim(); }

/// The most that can be said of a value that has one of two types.
Type join(const Type& a, const Type& b, const DimJoin& join_dims = if_equal);

/// The type with `change(dim)` in place of each known expression, at any depth.
Type map_dims(Type type, const std::function<Dim(Dim)>& change);

/// Only what a file could declare, and lengths: no contents, bounds or single items.
Type outline(const Type& type);

/// Whether two outlines say the same, and leave the same unknown.
bool same_outline(const Type& a, const Type& b);

/// `name_of_dim` is asked for the symbolic dims.
DeclaredType to_declared(const Type& type, const std::function<std::string(Dim)>& name_of_dim);

Type sequence_of(Type element, Dim length);
/// `dtype` is that of the elements, should there be none.
Type sequence_of_items(std::vector<Type> items, DType dtype);
/// Of unknown kind if nothing is known.
Type element_of(const Type& container);

}  // namespace onnxslim
