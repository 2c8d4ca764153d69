#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lib/ir/model.h"

namespace onnxslim {

struct ReadOptions {
  bool inline_functions = true;
  std::vector<std::string> kept_functions;  // Names of local functions that stay calls.
};

struct WriteOptions {
  bool external_data = false;  // Also chosen for a model that had external data, and past 2 GiB.
};

/// Reads the graph and leaves the weights in the file. Throws Error.
std::unique_ptr<Model> read_model(const std::string& path, const ReadOptions& options = {});

/// Writes the model whole or not at all, and returns its size with external data. Throws Error.
uint64_t write_model(Model& model, const std::string& path, const WriteOptions& options = {});

/// What write_model would return, without reading a weight.
uint64_t written_size(Model& model, const WriteOptions& options = {});

/// The whole model as one ModelProto, weights inline, for a runtime to load from memory.
std::string serialize_model(Model& model);

}  // namespace onnxslim
