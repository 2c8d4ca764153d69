#pragma once

#include <map>
#include <memory>
#include <string>

#include "lib/io/source.h"
#include "lib/io/source_file.h"
#include "lib/ir/model.h"

namespace onnxslim::io {

/// The external data of the model at `model_path`. It opens regular files in the model's folder and nothing else.
class DataFiles {
 public:
  explicit DataFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  StoragePtr storage(const ExternalData& where);
  /// Adds the files that were opened to the model's sources and size.
  void record_in(Model& model) const;

 private:
  std::shared_ptr<const SourceFile> open(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, std::shared_ptr<const SourceFile>> files_;
};

}  // namespace onnxslim::io
