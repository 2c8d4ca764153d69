#pragma once

#include <cstdint>
#include <string>

// Standard error: messages, made printable, and a line of progress beneath them.
namespace onnxslim {

enum class Verbosity : uint8_t { Quiet, Normal, Verbose };

/// Sends all of spdlog's messages here, the libraries' too.
void start_logging(Verbosity verbosity);
void log_error(const std::string& message);
void log_warning(const std::string& message);

/// While one lives, the latest status shows once the work has taken a second: in place on a terminal, and, if
/// `also_in_logs`, as a line every few seconds elsewhere.
class Progress {
 public:
  explicit Progress(bool also_in_logs);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();
};

/// Does nothing in a process that did not start the Progress.
void set_status(std::string status);

}  // namespace onnxslim
