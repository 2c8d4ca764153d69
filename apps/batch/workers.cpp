#include "apps/batch/workers.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <list>

#include "apps/reports/documents.h"
#include "apps/terminal/log.h"
#include "lib/error.h"
#include "lib/io/descriptor.h"

namespace onnxslim {
namespace {

using Work = std::function<ModelReport(const Task&)>;

// Both return false if the other end is gone.
bool send_bytes(int socket, const void* bytes, size_t size) {
  return TEMP_FAILURE_RETRY(send(socket, bytes, size, MSG_NOSIGNAL)) == static_cast<ssize_t>(size);
}

bool receive_bytes(int socket, void* bytes, size_t size) {
  for (auto* rest = static_cast<char*>(bytes); size > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, rest, size, 0));
    if (count <= 0) return false;
    rest += count;
    size -= count;
  }
  return true;
}

// A process that is sent the index of a task and answers with its report. It serves many, as opening ONNX Runtime and
// the operators' schemas takes longer than a small model.
class Worker {
 public:
  Worker(const std::vector<Task>& tasks, const Work& work) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail();
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    process_ = fork();
    if (process_ < 0) fail();
    if (process_ == 0) serve(theirs.get(), tasks, work);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (process_ > 0) end();
  }

  int socket() const { return socket_.get(); }
  size_t task() const { return task_; }

  void start(size_t task) {
    task_ = task;
    send_bytes(socket(), &task_, sizeof task_);
  }

  /// Nothing if the process has died.
  std::optional<ModelReport> answer() const {
    size_t size = 0;
    if (!receive_bytes(socket(), &size, sizeof size)) return std::nullopt;
    std::string packed(size, '\0');
    if (!receive_bytes(socket(), packed.data(), size)) return std::nullopt;
    return unpack_report(packed);
  }

  std::string cause_of_death() {
    const int status = end();
    if (!WIFSIGNALED(status)) return fmt::format("the process ended with status {}", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGKILL) return "the process was killed, perhaps for lack of memory (see --jobs)";
    return fmt::format("the process crashed: {}", strsignal(WTERMSIG(status)));
  }

 private:
  [[noreturn]] static void fail() { throw Error("cannot start a process: " + system_reason()); }

  [[noreturn]] void serve(int socket, const std::vector<Task>& tasks, const Work& work) noexcept {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    socket_ = Descriptor();
    for (size_t task = 0; receive_bytes(socket, &task, sizeof task);) {
      const std::string packed = pack_report(work(tasks[task]));
      const size_t size = packed.size();
      if (!send_bytes(socket, &size, sizeof size) || !send_bytes(socket, packed.data(), size)) break;
    }
    _exit(0);
  }

  int end() {
    shutdown(socket(), SHUT_RDWR);  // Closing would not do: younger workers have inherited this end.
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(process_, &status, 0));
    process_ = 0;
    return status;
  }

  Descriptor socket_;
  pid_t process_ = 0;
  size_t task_ = 0;
};

// The largest comes last, and is taken first, so that no worker is left alone with it at the end.
std::vector<size_t> pending_by_size(const std::vector<Task>& tasks) {
  std::vector<size_t> pending;
  std::vector<uintmax_t> sizes;
  for (const Task& task : tasks) {
    if (!task.skipped && task.error.empty()) pending.push_back(sizes.size());
    std::error_code ignored;
    sizes.push_back(std::filesystem::file_size(task.input, ignored));
  }
  std::ranges::reverse(pending);
  std::ranges::stable_sort(pending, {}, [&](size_t index) { return sizes[index]; });
  return pending;
}

std::list<Worker>::iterator first_to_answer(std::list<Worker>& workers) {
  std::vector<pollfd> sockets;
  for (const Worker& worker : workers) sockets.push_back({.fd = worker.socket(), .events = POLLIN});
  if (TEMP_FAILURE_RETRY(poll(sockets.data(), sockets.size(), -1)) < 0) throw Error("cannot wait: " + system_reason());
  const auto ready = std::ranges::find_if(sockets, [](const pollfd& socket) { return socket.revents != 0; });
  return std::next(workers.begin(), ready - sockets.begin());
}

}  // namespace

Reports run_in_workers(const std::vector<Task>& tasks, unsigned jobs, const Work& work) {
  Reports reports;
  for (const Task& task : tasks) reports.push_back(blank_report(task));
  std::vector<size_t> pending = pending_by_size(tasks);
  const auto start_next = [&](Worker& worker) {
    worker.start(pending.back());
    pending.pop_back();
  };

  std::list<Worker> busy;
  while (!pending.empty() || !busy.empty()) {
    while (!pending.empty() && busy.size() < jobs) start_next(busy.emplace_back(tasks, work));
    set_status(fmt::format("{} of {} models done; at {}", tasks.size() - pending.size() - busy.size(), tasks.size(),
                           tasks[busy.front().task()].name));
    const auto worker = first_to_answer(busy);
    std::optional<ModelReport> report = worker->answer();
    if (report) {
      reports[worker->task()] = std::move(*report);
    } else {
      reports[worker->task()].error = worker->cause_of_death();
    }
    if (report && !pending.empty()) {
      start_next(*worker);
    } else {
      busy.erase(worker);
    }
  }
  return reports;
}

}  // namespace onnxslim
