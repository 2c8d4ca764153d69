#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lib/io/atomic_file.h"
#include "lib/io/wire.h"

namespace onnxslim::io {

/// What goes at one offset of a file: some bytes, and then perhaps a weight.
struct Piece {
  uint64_t offset = 0;
  std::string_view bytes;
  TensorPtr weight;
};

/// The pieces of a file, in order.
using Contents = std::vector<Piece>;

Contents contents_of(const wire::Encoder& message);
uint64_t size_of(const Contents& contents);

/// Reads or computes the weights a block at a time, so memory does not depend on their size.
void write_contents(const Contents& contents, AtomicFile& file);

}  // namespace onnxslim::io
