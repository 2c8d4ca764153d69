#pragma once

#include "lib/dim/dim.h"

// Interval arithmetic that saturates outward, so a result always contains the truth.
namespace onnxslim {

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval shifted(Interval a, int64_t offset);
Interval scaled(Interval a, int64_t factor);
/// Every integer that is in `a` when multiplied by the nonzero `factor`.
Interval unscaled(Interval a, int64_t factor);
/// Every floor(x / divisor), for a positive divisor.
Interval floor_divided(Interval a, int64_t divisor);
Interval intersection(Interval a, Interval b);
Interval hull(Interval a, Interval b);

}  // namespace onnxslim
