#pragma once

#include <string>

#include "lib/io/contents.h"
#include "lib/io/model_file.h"
#include "lib/io/plan.h"

namespace onnxslim::io {

/// A model as its one or two files will hold it. Making it reads no weight.
struct ModelImage {
  /// `location` is the name of the data file, should one be needed.
  ModelImage(const Model& model, const Plan& plan, const WriteOptions& options, const std::string& location);

  uint64_t size() const { return message.size() + size_of(data); }

  wire::Encoder message;
  Contents data;
};

}  // namespace onnxslim::io
