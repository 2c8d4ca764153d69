#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "lib/error.h"
#include "lib/io/descriptor.h"
#include "lib/ir/tensor.h"

namespace onnxslim::io {

/// A fault of a file rather than of what it says. The message names the file.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A file that stays open while weights refer to it, so replacing it does no harm. Changing it is noticed.
class SourceFile {
 public:
  /// What comes through a pipe is first copied to a file in memory.
  explicit SourceFile(std::string path);

  const std::string& path() const { return path_; }
  uint64_t size() const { return status_.st_size; }

  void read(uint64_t offset, std::span<std::byte> into) const;
  /// Throws if the path now leads to another file.
  void check_not_replaced() const;

 private:
  void drain_pipe();
  void check_unchanged() const;
  [[noreturn]] void fail() const;
  [[noreturn]] void fail_as_changed() const;

  std::string path_;
  Descriptor file_;
  struct stat status_{};
  bool was_pipe_ = false;
};

/// A weight that is still in its file.
class FileRange final : public Storage {
 public:
  FileRange(std::shared_ptr<const SourceFile> file, uint64_t start) : file_(std::move(file)), start_(start) {}
  void read(uint64_t offset, std::span<std::byte> into) const override { file_->read(start_ + offset, into); }

  const SourceFile& file() const { return *file_; }
  uint64_t start() const { return start_; }

 private:
  std::shared_ptr<const SourceFile> file_;
  uint64_t start_;
};

}  // namespace onnxslim::io
