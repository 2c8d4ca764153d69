#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lib/io/descriptor.h"

namespace onnxslim {

/// A file that appears whole or not at all: until commit() it has no name, so not even a kill leaves a trace.
/// It takes the permissions of the file that it replaces. A device or a pipe is written directly. Throws Error.
class AtomicFile {
 public:
  /// A symbolic link at `path` is replaced; see through_links().
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// A stream must be written in order. Anything else may be written from several threads.
  bool is_stream() const { return is_stream_; }
  /// Claims the space, so that a full disk shows before the work.
  void reserve(uint64_t size);
  void write(uint64_t offset, std::string_view bytes);
  /// Takes the permissions of another file, if that exists.
  void take_permissions(const std::string& other);

  /// Waits until the contents are on the disk.
  void sync();
  /// Gives the file another name, which must be free. False where the file system has no hard links.
  bool link_as(const std::string& path) const;
  /// Gives the file its name, after a sync if that replaces another.
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_path_;  // Set while the file has a name of its own to remove.
  Descriptor file_;
  bool is_stream_ = false;
};

/// The path that a chain of symbolic links ends at, which need not exist.
std::string through_links(const std::string& path);
/// The folder that holds `path`; "." for a bare name.
std::string folder_of(const std::string& path);
/// A path in the same folder that no file has.
std::string unique_path(const std::string& neighbour, std::string_view extension);

/// Writes a report or the like whole or not at all, through links.
void write_file(const std::string& path, std::string_view contents);

}  // namespace onnxslim
