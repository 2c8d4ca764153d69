#pragma once

#include <unordered_set>

#include "lib/dim/expression.h"
#include "lib/ir/node.h"

namespace onnxslim {

/// Keeps the symbols of a node's subgraphs or function inside it: each stands for another size in every run of them.
class OuterSymbols {
 public:
  OuterSymbols(DimTable& table, const Node& node);

  Type seen_from_outside(const Type& type) const;

 private:
  std::unordered_set<const Atom*> symbols_;
};

}  // namespace onnxslim
