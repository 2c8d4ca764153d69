#include "apps/terminal/text.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <limits>

namespace onnxslim {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string plain;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] == '\\' && (quoted[at + 1] == '"' || quoted[at + 1] == '\\')) ++at;
    plain += quoted[at];
  }
  return plain;
}

size_t display_width(std::string_view text) {
  const size_t room = 2 * text.size();  // fmt pads by display width, so the padding tells it.
  return room - (fmt::formatted_size("{:<{}}", text, room) - text.size());
}

std::string_view fitting_prefix(std::string_view text, size_t columns) {
  return text.substr(0, fmt::formatted_size("{:.{}}", text, std::min(columns, 2 * text.size())));
}

size_t columns_of(int descriptor) {
  const char* chosen = std::getenv("COLUMNS");
  if (const size_t columns = chosen ? std::strtoul(chosen, nullptr, 10) : 0) return columns;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  return std::numeric_limits<int>::max();
}

std::string format_count(int64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string format_count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  while (size >= 999.995) {
    size /= 1000;
    ++unit;
  }
  return fmt::format("{:.2f} {}B", size, std::string_view("kMGTPE")[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds < 0.01) return fmt::format("{:.1f} ms", seconds * 1000);
  return seconds < 1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string format_change(double before, double after) {
  if (before == 0) return {};
  const double percent = 100 * (after - before) / before;
  if (std::abs(percent) < 0.05) return {};
  const bool needs_decimal = std::abs(percent) < 1 || (percent < -99 && after > 0);
  return fmt::format("{:+.{}f}%", percent, needs_decimal ? 1 : 0);
}

}  // namespace onnxslim
