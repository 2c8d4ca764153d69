#pragma once

#include <initializer_list>

#include "lib/dim/expression.h"

// Helpers on polynomials that the files of the dim algebra share.
namespace onnxslim {

Dim to_dim(const Term& term);

/// The largest term that divides every one of these known dims. Its coefficient is positive.
Term common_factor(std::initializer_list<Dim> dims);

/// A polynomial as `scale * part`, where `part` has coprime coefficients and leads with a positive one.
struct Primitive {
  int64_t scale = 1;
  const Polynomial* part = nullptr;
};
Primitive primitive_part(const Polynomial& polynomial);

/// A total order on known dims that is the same in every run.
bool written_before(Dim a, Dim b);

}  // namespace onnxslim
