#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "lib/error.h"
#include "lib/eval/runtime.h"

namespace onnxslim {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

[[noreturn]] void fail(const std::string& doing) { throw Error("cannot " + doing + ": " + std::strerror(errno)); }

/// Writes the result, or the message of a failure, which the exit status tells apart.
[[noreturn]] void act_as_child(const std::function<std::string()>& work, FILE* answer) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  for (const int crash : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(crash, SIG_DFL);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  int status = EXIT_SUCCESS;
  std::string text;
  try {
    text = work();
  } catch (const std::exception& error) {
    status = EXIT_FAILURE;
    text = error.what();
  }
  if (std::fwrite(text.data(), 1, text.size(), answer) != text.size() || std::fflush(answer) != 0) std::abort();
  _exit(status);
}

void pack_number(int64_t number, std::string& into) {
  into.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void pack_text(std::string_view text, std::string& into) {
  pack_number(std::ssize(text), into);
  into += text;
}

void pack(const Results& values, std::string& into) {
  pack_number(std::ssize(values), into);
  for (const RuntimeValue& value : values) {
    pack_number(static_cast<int64_t>(value.kind), into);
    pack(value.items, into);
    if (value.kind != TypeKind::Tensor) continue;
    const Tensor& tensor = *value.tensor;
    pack_number(static_cast<int64_t>(tensor.dtype), into);
    pack_number(std::ssize(tensor.dims), into);
    for (const int64_t dim : tensor.dims) pack_number(dim, into);
    for (const std::string& text : tensor.strings) pack_text(text, into);
    if (tensor.dtype == DType::String) continue;
    const std::vector<std::byte> bytes = tensor.bytes();
    pack_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, into);
  }
}

std::string_view take(std::string_view& from, size_t size) {
  const std::string_view taken = from.substr(0, size);
  from.remove_prefix(size);
  return taken;
}

int64_t unpack_number(std::string_view& from) {
  int64_t number = 0;
  take(from, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::string_view unpack_text(std::string_view& from) { return take(from, unpack_number(from)); }

TensorPtr unpack_tensor(std::string_view& from) {
  Tensor tensor{.dtype = dtype_from_number(unpack_number(from)), .dims = Ints(unpack_number(from))};
  for (int64_t& dim : tensor.dims) dim = unpack_number(from);
  if (tensor.dtype != DType::String) {
    const auto bytes = std::as_bytes(std::span(unpack_text(from)));
    return tensor_from_bytes(tensor.dtype, tensor.dims, {bytes.begin(), bytes.end()});
  }
  tensor.strings.resize(tensor.count());
  for (std::string& text : tensor.strings) text = unpack_text(from);
  return std::make_shared<const Tensor>(std::move(tensor));
}

Results unpack(std::string_view& from) {
  Results values(unpack_number(from));
  for (RuntimeValue& value : values) {
    value.kind = static_cast<TypeKind>(unpack_number(from));
    value.items = unpack(from);
    if (value.kind == TypeKind::Tensor) value.tensor = unpack_tensor(from);
  }
  return values;
}

}  // namespace

std::string run_isolated(const std::function<std::string()>& work) {
  // A file in memory rather than a pipe, so that the child never waits for a reader.
  const File answer(fdopen(memfd_create("answer", MFD_CLOEXEC), "w+"), std::fclose);
  const pid_t child = answer ? fork() : -1;
  if (child < 0) fail("start a process for ONNX Runtime");
  if (child == 0) act_as_child(work, answer.get());
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) fail("wait for ONNX Runtime");
  if (WIFSIGNALED(status)) throw Error(std::string("ONNX Runtime crashed: ") + strsignal(WTERMSIG(status)));

  std::string text(lseek(fileno(answer.get()), 0, SEEK_END), '\0');
  if (std::fseek(answer.get(), 0, SEEK_SET) != 0 ||
      std::fread(text.data(), 1, text.size(), answer.get()) != text.size()) {
    fail("read ONNX Runtime's results");
  }
  if (WEXITSTATUS(status) != EXIT_SUCCESS) throw Error(text);
  return text;
}

Results results_isolated(const std::function<Results()>& work) {
  const std::string packed = run_isolated([&] {
    std::string text;
    pack(work(), text);
    return text;
  });
  std::string_view rest = packed;
  return unpack(rest);
}

}  // namespace onnxslim
