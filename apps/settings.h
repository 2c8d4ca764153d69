#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/arguments/values.h"
#include "patterns/options.h"

namespace onnxslim {

/// The command line, parsed.
struct Settings {
  std::vector<std::string> inputs;  // Models or folders.
  std::string output;               // Empty for a dry run.
  Options options;
  std::optional<int> opset;
  std::optional<DType> dtype;
  bool keep_io_types = false;
  bool save_as_external_data = false;

  // Names in a model stay as typed until it is read, since they may hold commas and colons.
  Words cut_inputs;
  Words cut_outputs;
  Words keep_nodes;
  Words explain;
  std::vector<InputShape> input_shapes;
  bool freeze_initializers = false;

  bool model_check = false;
  std::vector<InputShape> check_shapes;
  std::vector<InputFile> check_files;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::vector<std::string> custom_ops;

  bool inspect = false;
  bool dump_to_disk = false;
  std::string list_patterns;  // "text", "markdown", or empty.
  bool fail_if_reducible = false;
  std::vector<std::string> forbid_ops;

  unsigned jobs = 1;
  bool skip_existing = false;

  // Each is a path, "-" for standard output, or empty.
  std::string json;
  std::string markdown;
  std::string html;
  bool verbose = false;
  bool quiet = false;
};

}  // namespace onnxslim
