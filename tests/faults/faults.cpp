// Preloaded into the tool by tests/e2e/test_faults.py, to strike at a chosen call that changes a file.
//   FAULT_AT=N       the call, counted from 1
//   FAULT=kill       the process is killed before it
//   FAULT=full       it fails for want of space
//   FAULT=pause      the process stops before it, until it is continued
//   FAULT_NO_LINKS   the drive has neither hard links nor nameless files

#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

bool strikes() {
  static std::atomic<long> calls;
  const char* chosen = std::getenv("FAULT_AT");
  const char* fault = std::getenv("FAULT");
  if (chosen == nullptr || fault == nullptr || ++calls != std::strtol(chosen, nullptr, 10)) return false;
  if (std::strcmp(fault, "full") == 0) return true;
  std::raise(std::strcmp(fault, "kill") == 0 ? SIGKILL : SIGSTOP);
  return false;
}

template <typename Result, typename... Arguments>
Result real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

int fail_with(int number) {
  errno = number;
  return -1;
}

template <typename Result = int, typename... Arguments>
Result risk(const char* name, Arguments... arguments) {
  return strikes() ? fail_with(ENOSPC) : real<Result>(name, arguments...);
}

bool has_links() { return std::getenv("FAULT_NO_LINKS") == nullptr; }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-redundant-declaration)
extern "C" {

ssize_t pwrite(int file, const void* data, size_t size, off_t at) {
  return risk<ssize_t>("pwrite", file, data, size, at);
}
int fallocate(int file, int mode, off_t at, off_t size) { return risk("fallocate", file, mode, at, size); }
int fdatasync(int file) { return risk("fdatasync", file); }
int rename(const char* from, const char* to) noexcept { return risk("rename", from, to); }

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return has_links() ? risk("linkat", from_folder, from, to_folder, to, flags) : fail_with(EPERM);
}

int access(const char* path, int mode) noexcept {
  return has_links() || std::strncmp(path, "/proc/", 6) != 0 ? real<int>("access", path, mode) : fail_with(ENOENT);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-redundant-declaration)
