#pragma once

#include <vector>

#include "lib/eval/runtime.h"
#include "lib/ir/model.h"

namespace onnxslim::test {

struct Observation {
  const Value* value = nullptr;
  RuntimeValue actual;
};

/// The values of one run of one graph.
struct GraphRun {
  const Graph* graph = nullptr;
  std::vector<Observation> observations;
};

/// Rewires an inferred model so that a run shows its values: those of the main graph whole, and of the tensors in each
/// run of an If's branch or a Loop's body the shapes and the integer elements.
class Exposure {
 public:
  explicit Exposure(Model& model);

  /// A graph's run comes before the runs of its subgraphs.
  std::vector<GraphRun> read(const Feed& feed, const Results& results) const;

 private:
  Value* trace_of(Graph& subgraph);
  std::vector<Value*> traces_inside(Graph& graph);

  Model& model_;
  std::vector<const Value*> exposed_;
  std::vector<GraphRun> traced_;  // What each subgraph's trace holds; a trace starts with its index here.
};

}  // namespace onnxslim::test
