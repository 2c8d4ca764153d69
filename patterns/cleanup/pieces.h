#pragma once

#include <optional>

#include "patterns/patch.h"

namespace onnxslim {

/// `count` neighbouring entries of `x` along one axis, from `first`, with the other axes whole.
struct Piece {
  Value* x = nullptr;
  int64_t axis = 0;
  Dim first;
  Dim count;

  Dim size() const { return (*x->shape())[axis]; }
  Dim end() const { return first + count; }
};

/// What a Slice, a Split or a Gather by consecutive numbers takes. A scalar index also drops the axis.
std::optional<Piece> piece_in(const Value* value);

/// The tensor itself or a Slice of it with constant bounds. Null if there is none.
Value* add_piece(Patch& patch, const Piece& piece);

}  // namespace onnxslim
