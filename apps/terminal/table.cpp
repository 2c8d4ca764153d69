#include "apps/terminal/table.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "apps/terminal/text.h"

namespace onnxslim {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kNarrowest = 2;  // One wide character.

size_t total_width(const std::vector<size_t>& widths) {
  return std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1));
}

std::vector<size_t> column_widths(const Table& table, size_t columns) {
  std::vector<size_t> widths(table.header.size(), kNarrowest);
  const auto widen = [&](const Row& row) {
    for (size_t index = 0; index < row.size(); ++index) {
      widths[index] = std::max(widths[index], std::min(columns, display_width(printable(row[index].text))));
    }
  };
  widen(table.header);
  std::ranges::for_each(table.rows, widen);
  while (total_width(widths) > columns && std::ranges::max(widths) > kNarrowest) --*std::ranges::max_element(widths);
  return widths;
}

// Takes what fits off the front of `rest`, up to a space or a slash if there is one.
std::string take_line(std::string& rest, size_t width) {
  size_t length = fitting_prefix(rest, width).size();
  if (length < rest.size() && rest[length] != ' ') {
    const size_t gap = std::string_view(rest).substr(0, length).find_last_of(" /");
    if (gap != std::string::npos && gap > 0) length = gap + 1;
  }
  std::string line = rest.substr(0, length);
  rest.erase(0, rest.find_first_not_of(' ', length));
  line.erase(line.find_last_not_of(' ') + 1);
  return line;
}

std::string painted(const std::string& text, Tone tone) {
  constexpr auto kCodes = std::to_array<const char*>({"", "\033[1m", "\033[32m", "\033[31m"});
  return tone == Tone::Plain || text.empty() ? text : kCodes[static_cast<size_t>(tone)] + text + "\033[0m";
}

std::string render_row(const Row& row, const std::string& alignment, const std::vector<size_t>& widths, bool colour) {
  std::vector<std::string> rests;
  for (const Cell& cell : row) rests.push_back(printable(cell.text));
  std::string text;
  do {
    std::string line;
    for (size_t index = 0; index < row.size(); ++index) {
      const std::string part = take_line(rests[index], widths[index]);
      const std::string padding(widths[index] - std::min(widths[index], display_width(part)), ' ');
      const std::string shown = painted(part, colour ? row[index].tone : Tone::Plain);
      line += (alignment[index] == 'r' ? padding + shown : shown + padding) + std::string(kGap, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  } while (!std::ranges::all_of(rests, &std::string::empty));
  return text;
}

}  // namespace

std::string render_text(const Table& table, size_t columns, bool colour) {
  const std::vector<size_t> widths = column_widths(table, columns);
  const std::string rule = std::string(total_width(widths), '-') + '\n';
  Row header = table.header;
  for (Cell& cell : header) cell.tone = Tone::Strong;
  std::string text = render_row(header, table.alignment, widths, colour) + rule;
  for (const Row& row : table.rows) text += row.empty() ? rule : render_row(row, table.alignment, widths, colour);
  return text;
}

void print(const Table& table) {
  const char* no_colour = std::getenv("NO_COLOR");
  const bool colour = isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0');
  std::fputs(render_text(table, columns_of(STDOUT_FILENO), colour).c_str(), stdout);
}

void print_line(const std::string& line) { std::puts(printable(line).c_str()); }

}  // namespace onnxslim
