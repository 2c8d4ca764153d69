#include "lib/io/source_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <vector>

namespace onnxslim::io {

SourceFile::SourceFile(std::string path) : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_ || fstat(file_.get(), &status_) != 0) fail();
  if (S_ISFIFO(status_.st_mode)) drain_pipe();
  if (!S_ISREG(status_.st_mode)) {
    throw FileError("'" + path_ + "' is a " + (S_ISDIR(status_.st_mode) ? "folder" : "device") + ", not a file");
  }
}

void SourceFile::drain_pipe() {
  Descriptor copy(memfd_create("model", MFD_CLOEXEC));
  std::vector<char> buffer(1 << 16);
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file_.get(), buffer.data(), buffer.size()))) {
    if (count < 0 || write(copy.get(), buffer.data(), count) != count) fail();
  }
  file_ = std::move(copy);
  if (fstat(file_.get(), &status_) != 0) fail();
  was_pipe_ = true;
}

void SourceFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset)));
    if (count < 0) fail();
    if (count == 0) fail_as_changed();
    offset += count;
    into = into.subspan(count);
  }
  check_unchanged();
}

void SourceFile::check_unchanged() const {
  struct stat now{};
  if (fstat(file_.get(), &now) != 0) fail();
  if (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec) {
    fail_as_changed();
  }
}

void SourceFile::check_not_replaced() const {
  struct stat now{};
  if (!was_pipe_ && (stat(path_.c_str(), &now) != 0 || now.st_ino != status_.st_ino)) fail_as_changed();
}

void SourceFile::fail() const { throw FileError("cannot read '" + path_ + "': " + system_reason()); }
void SourceFile::fail_as_changed() const { throw FileError("'" + path_ + "' changed while it was being read"); }

}  // namespace onnxslim::io
