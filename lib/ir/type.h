#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/dim/dim.h"
#include "lib/ir/dtype.h"

namespace onnxslim {

enum class TypeKind : uint8_t { Unknown, Tensor, SparseTensor, Sequence, Map, Optional };

/// Tensors with more elements than this carry no contents.
inline constexpr int64_t kMaxContents = 64;

/// What inference has proved about a value.
struct Type {
  TypeKind kind = TypeKind::Unknown;
  DType dtype = DType::Undefined;  // Of a map, the key's.
  std::optional<Shape> shape;      // Empty if the rank is unknown.

  /// The elements of a small tensor of static shape, in row-major order, each over `denominator`.
  /// The denominator is 1 for integers and booleans.
  std::optional<std::vector<Dim>> contents;
  int64_t denominator = 1;
  /// Bounds on every element of a tensor of any size, if they are all whole numbers.
  Dim low;
  Dim high;

  std::shared_ptr<const Type> element;             // What every element of a sequence, map or optional fits.
  Dim length;                                      // Of a sequence.
  std::shared_ptr<const std::vector<Type>> items;  // Each element of a sequence of known length.

  static Type tensor(DType dtype, std::optional<Shape> shape) {
    return {.kind = TypeKind::Tensor, .dtype = dtype, .shape = std::move(shape)};
  }
};

/// As in "float[batch, 3]".
std::string to_string(const Type& type);

struct DeclaredDim {
  std::optional<int64_t> value;
  std::string name;
  std::string denotation;
  bool operator==(const DeclaredDim&) const = default;
};

/// A type as a file states it.
struct DeclaredType {
  TypeKind kind = TypeKind::Unknown;
  DType dtype = DType::Undefined;
  std::optional<std::vector<DeclaredDim>> shape;
  std::vector<DeclaredType> element;  // One for a sequence, map or optional.
  std::string extra;                  // The TypeProto's other fields, serialized.
};

std::string to_string(const DeclaredType& type);

}  // namespace onnxslim
