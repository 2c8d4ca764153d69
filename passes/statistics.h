#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

struct PortSummary {
  std::string name;
  std::string type;
};

/// Nodes are counted without Constant, with those of subgraphs, and with local functions inlined.
struct Statistics {
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;
  std::vector<PortSummary> inputs;  // Those without a default.
  std::vector<PortSummary> outputs;
  std::map<std::string, int64_t> operators;
  int64_t nodes = 0;
  int64_t parameters = 0;  // Elements of all constants and defaults.
  int64_t overridable_initializers = 0;
  uint64_t bytes = 0;
  std::optional<int64_t> multiply_accumulates;
};

/// Reads no weight and infers nothing, so it leaves out the multiply-accumulates.
Statistics statistics_of(Model& model);

/// "Conv" in the default domain, "com.microsoft.Gelu" in another.
std::string qualified_type(const Node& node);

/// Those of an inferred convolution, matrix product, attention or recurrent layer; 0 for any other node.
Dim multiply_accumulates(const Node& node);

/// Those in one run of an inferred model.
/// Gives nothing if the number depends on a dynamic dim or on control flow.
std::optional<int64_t> multiply_accumulates(const Model& model);

}  // namespace onnxslim
