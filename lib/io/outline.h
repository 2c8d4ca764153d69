#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "lib/io/nesting.h"
#include "lib/io/source_file.h"

namespace onnxslim::io {

/// A model file's image in memory, with holes where the weights are. A hole takes no memory.
/// It is read, not mapped: a mapped file would count the pages around each weight, and kill us if it were cut short.
class Outline {
 public:
  explicit Outline(const SourceFile& file);

  std::string_view bytes() const { return {image_.get(), file_.size()}; }
  uint64_t offset_of(std::string_view part) const { return part.data() - image_.get(); }

 private:
  void load_message(std::string_view message, Message kind, int depth);
  void load(std::string_view part);

  const SourceFile& file_;
  std::unique_ptr<char, std::function<void(char*)>> image_;
  uint64_t run_start_ = 0;  // The last stretch without a hole.
  uint64_t run_end_ = 0;
};

}  // namespace onnxslim::io
