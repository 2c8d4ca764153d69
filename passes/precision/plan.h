#pragma once

#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

/// Which tensors of one element type get another. Where a value and a read of it disagree, a Cast goes between.
struct PrecisionPlan {
  std::vector<bool> values;              // By id.
  std::vector<std::vector<bool>> reads;  // By the node's id, a graph's output node too, then by input.
  std::vector<bool> wide_values;         // By id: they may be past the range of the new type.
  int64_t untyped_nodes = 0;             // Left as they are, since the type of an operand is unknown.
};

PrecisionPlan plan_precision(Model& model, DType from, DType to, bool keep_io_types);

}  // namespace onnxslim
