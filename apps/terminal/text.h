#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnxslim {

/// The text with control characters and invalid UTF-8 written as escapes, such as \n and \xff.
std::string printable(std::string_view text);

/// The columns that printable text takes in a terminal.
size_t display_width(std::string_view text);
/// The longest start of printable text that fits.
std::string_view fitting_prefix(std::string_view text, size_t columns);
/// The width of the terminal behind a file descriptor, or COLUMNS if set. Unlimited for a file or a pipe.
size_t columns_of(int descriptor);

/// "1,234,567"
std::string format_count(int64_t count);
/// "1 node", "2 nodes"
std::string format_count(int64_t count, std::string_view noun);
/// "1.23 MB"
std::string format_bytes(uint64_t bytes);
/// "12 ms", "3.40 s"
std::string format_seconds(double seconds);
/// "-25%", or empty if they are equal or the first is 0.
std::string format_change(double before, double after);

}  // namespace onnxslim
