#include "lib/ops/permutation.h"

#include <algorithm>
#include <numeric>

namespace onnxslim {

Ints identity_perm(int64_t rank) {
  Ints perm(rank);
  std::ranges::iota(perm, 0);
  return perm;
}

Ints inverse(const Ints& perm) {
  Ints result(perm.size());
  for (int64_t axis = 0; axis < std::ssize(perm); ++axis) result[perm[axis]] = axis;
  return result;
}

Ints without_axes(const Ints& perm, const Ints& axes) {
  Ints result;
  for (int64_t axis = 0; axis < std::ssize(perm); ++axis) {
    if (std::ranges::contains(axes, axis)) continue;
    result.push_back(perm[axis] - std::ranges::count_if(axes, [&](int64_t gone) { return perm[gone] < perm[axis]; }));
  }
  return result;
}

Ints with_axes(Ints perm, const Ints& axes) {
  for (const int64_t added : axes) {
    for (int64_t& source : perm) source += source >= added ? 1 : 0;
    perm.insert(perm.begin() + added, added);
  }
  return perm;
}

bool moves_data(const Shape& shape, const Ints& perm) {
  Ints long_axes = perm;
  std::erase_if(long_axes, [&](int64_t axis) { return shape[axis] == 1; });
  return !std::ranges::is_sorted(long_axes);
}

}  // namespace onnxslim
