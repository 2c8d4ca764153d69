#include "apps/terminal/log.h"

#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "apps/terminal/text.h"

namespace onnxslim {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\033[K";

struct StatusLine {
  std::mutex mutex;
  std::string text;
  bool on_screen = false;
  pid_t owner = 0;  // A forked child has neither the thread nor a usable mutex.
  std::jthread painter;
};

StatusLine status_line;

void emit(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void erase_status() {
  if (std::exchange(status_line.on_screen, false)) emit(kEraseLine);
}

void emit_message(const spdlog::details::log_msg& message) {
  std::unique_lock lock(status_line.mutex, std::defer_lock);
  if (status_line.owner == getpid()) lock.lock();
  erase_status();
  const std::string_view payload(message.payload.data(), message.payload.size());
  emit(fmt::format("{}: {}\n", spdlog::level::to_string_view(message.level), printable(payload)));
}

void paint(const std::stop_token& stop, bool in_place) {
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any timer;
  std::unique_lock lock(status_line.mutex);
  const auto stopped = [&] { return stop.stop_requested(); };
  for (auto pause = 1000ms; !timer.wait_for(lock, stop, pause, stopped); pause = in_place ? 100ms : 5000ms) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const std::string line = fmt::format("[{:.1f} s] {}", elapsed.count(), printable(status_line.text));
    emit(in_place ? fmt::format("{}{}", kEraseLine, fitting_prefix(line, columns_of(STDERR_FILENO) - 1)) : line + '\n');
    status_line.on_screen = in_place;
  }
  erase_status();
}

}  // namespace

void start_logging(Verbosity verbosity) {
  const auto sink = std::make_shared<spdlog::sinks::callback_sink_st>(emit_message);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", sink));
  const auto level = verbosity == Verbosity::Verbose ? spdlog::level::debug : spdlog::level::info;
  spdlog::set_level(verbosity == Verbosity::Quiet ? spdlog::level::err : level);
}

void log_error(const std::string& message) { spdlog::error(message); }
void log_warning(const std::string& message) { spdlog::warn(message); }

Progress::Progress(bool also_in_logs) {
  const bool in_place = isatty(STDERR_FILENO) != 0;
  if (!spdlog::should_log(spdlog::level::info) || !(in_place || also_in_logs)) return;
  status_line.owner = getpid();
  status_line.painter = std::jthread(paint, in_place);
}

Progress::~Progress() {
  status_line.painter = {};
  status_line.owner = 0;
}

void set_status(std::string status) {
  if (status_line.owner != getpid()) return;
  const std::scoped_lock lock(status_line.mutex);
  status_line.text = std::move(status);
}

}  // namespace onnxslim
