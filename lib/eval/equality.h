#pragma once

#include <cstddef>

#include "lib/ir/tensor.h"

// Tensors compared by their bytes, read a chunk at a time.
namespace onnxslim {

inline size_t mix_hash(size_t seed, size_t value) { return (seed ^ value ^ (seed >> 29)) * 0x9E3779B97F4A7C15; }

// Equal tensors agree in all three hashes. Each reads more than the one before.
size_t hash_of_type(const Tensor& tensor);
size_t hash_of_sample(const Tensor& tensor);
size_t hash_of_all(const Tensor& tensor);

/// The same type, dims and bytes. Stops at the first chunk that differs.
bool are_identical(const Tensor& a, const Tensor& b);

struct Attribute;
/// Subgraphs are never the same.
bool same_attribute(const Attribute& a, const Attribute& b);

}  // namespace onnxslim
