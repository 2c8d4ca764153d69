#include "lib/io/atomic_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "lib/error.h"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;
constexpr int kMaxLinks = 40;

std::string proc_path(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat present{};
  const bool exists = stat(path_.c_str(), &present) == 0;
  if (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) fail();
  is_stream_ = exists && !S_ISREG(present.st_mode);
  if (is_stream_) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    file_ = Descriptor(open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
    if (!file_ || access(proc_path(file_).c_str(), F_OK) != 0) {  // Network and FAT drives have no nameless files.
      temporary_path_ = unique_path(path_, ".tmp");
      file_ = Descriptor(open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
    }
  }
  if (!file_) fail();
  take_permissions(path_);
}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFile::reserve(uint64_t size) {
  if (is_stream_ || size == 0 || fallocate(file_.get(), 0, 0, static_cast<off_t>(size)) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) fail();
}

void AtomicFile::write(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(is_stream_ ? ::write(file_.get(), bytes.data(), bytes.size())
                                                        : pwrite(file_.get(), bytes.data(), bytes.size(), offset));
    if (count < 0) fail();
    offset += count;
    bytes.remove_prefix(count);
  }
}

void AtomicFile::take_permissions(const std::string& other) {
  struct stat status{};
  if (is_stream_ || stat(other.c_str(), &status) != 0) return;
  std::ignore = fchown(file_.get(), status.st_uid, status.st_gid);  // Only root may give a file away.
  fchmod(file_.get(), status.st_mode & ACCESSPERMS);
}

void AtomicFile::sync() {
  if (!is_stream_ && fdatasync(file_.get()) != 0 && errno != EINVAL) fail();
}

bool AtomicFile::link_as(const std::string& path) const {
  const std::string source = temporary_path_.empty() ? proc_path(file_) : temporary_path_;
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::commit() {
  if (is_stream_ || (temporary_path_.empty() && link_as(path_))) return;
  sync();
  if (temporary_path_.empty()) {
    const std::string name = unique_path(path_, ".tmp");
    if (!link_as(name)) fail();
    temporary_path_ = name;
  }
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail();
  temporary_path_.clear();
}

void AtomicFile::fail() const { throw Error("cannot write '" + path_ + "': " + system_reason()); }

std::string through_links(const std::string& path) {
  fs::path end = path;
  std::error_code failure;
  if (fs::is_other(end, failure)) return path;  // As /dev/stdout, whose links lead to no path.
  for (int count = 0; count < kMaxLinks && fs::is_symlink(end, failure); ++count) {
    end = end.parent_path() / fs::read_symlink(end, failure);
  }
  return end;
}

std::string folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

std::string unique_path(const std::string& neighbour, std::string_view extension) {
  uint64_t number = 0;
  getentropy(&number, sizeof number);
  return fs::path(neighbour).replace_filename(fmt::format("onnxslim-{:016x}{}", number, extension));
}

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(through_links(path));
  file.write(0, contents);
  file.commit();
}

}  // namespace onnxslim
