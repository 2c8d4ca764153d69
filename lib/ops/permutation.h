#pragma once

#include <vector>

#include "lib/dim/dim.h"
#include "lib/ir/tensor.h"

// Orders of axes, as Transpose's `perm` states them: axis i of the result is axis perm[i] of the input.
namespace onnxslim {

template <typename T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

Ints identity_perm(int64_t rank);
Ints inverse(const Ints& perm);
/// Transposing by `first` and then by `second`.
inline Ints composed(const Ints& first, const Ints& second) { return permuted(first, second); }

/// What is left of a Transpose when these axes of its result are dropped, from its input too.
Ints without_axes(const Ints& perm, const Ints& axes);
/// The same Transpose with new axes, at these sorted places in both its input and its result.
Ints with_axes(Ints perm, const Ints& axes);

/// Whether transposing a tensor of this shape changes the order of its elements.
bool moves_data(const Shape& shape, const Ints& perm);

}  // namespace onnxslim
