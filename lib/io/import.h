#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "lib/io/model_file.h"
#include "lib/io/source.h"

// From the wire to the IR. All of these throw Error.
namespace onnxslim::io {

/// For a ModelProto. Its `value_info` is dropped, as it is often stale.
std::unique_ptr<Model> import_model(std::string_view message, Source& source, const ReadOptions& options = {});

struct FunctionBody {
  std::vector<Node*> nodes;     // In the function's order, and in no graph yet. Constant nodes have become constants.
  std::vector<Value*> outputs;  // One for each of the function's.
};

/// For a FunctionProto, called by the NodeProto `call`.
FunctionBody import_call(std::string_view function, std::string_view call, Graph& graph,
                         std::span<Value* const> inputs);

}  // namespace onnxslim::io
