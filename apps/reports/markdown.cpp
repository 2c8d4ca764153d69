#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "apps/reports/documents.h"
#include "apps/reports/tables.h"
#include "apps/terminal/text.h"

namespace onnxslim {
namespace {

// GitHub takes 65,536 characters in a comment, so a zoo gets its overview alone.
constexpr size_t kMostDetailed = 10;

bool is_inert(const std::string& text) {
  const auto is_inert_letter = [](unsigned char letter) {
    return std::isalnum(letter) || std::string_view(" ,;%+-()./").contains(static_cast<char>(letter));
  };
  return std::ranges::all_of(text, is_inert_letter) && !text.contains("www.");
}

// Only a code span also stops links, mentions and emoji.
std::string code_span(const std::string& text) {
  std::string fence = "`";
  while (text.contains(fence)) fence += fence;
  return fence.size() == 1 ? fence + text + fence : fmt::format("{0} {1} {0}", fence, text);
}

std::string cell_text(const Cell& cell) {
  std::string text;
  for (const char letter : printable(cell.text)) text += letter == '|' ? "\\|" : std::string(1, letter);
  if (!is_inert(text)) text = code_span(text);
  return cell.tone == Tone::Strong || cell.tone == Tone::Bad ? "**" + text + "**" : text;
}

std::string row_text(const Row& row, size_t columns) {
  std::string text = "|";
  for (size_t index = 0; index < columns; ++index)
    text += " " + (index < row.size() ? cell_text(row[index]) : "") + " |";
  return text + '\n';
}

std::string paragraph(const char* label, const std::string& text) {
  return fmt::format("{}{}\n\n", label, code_span(printable(text)));
}

std::string details_of(const ModelReport& report) {
  std::string text;
  if (report.failed()) text += paragraph("**Failed:** ", report.error);
  for (const std::string& warning : report.warnings) text += paragraph("Warning: ", warning);
  for (const Table& table : detail_tables(report)) text += markdown_table(table) + '\n';
  if (report.check) text += paragraph("", check_line(*report.check));
  for (const std::string& note : report.notes) text += paragraph("", note);
  return text;
}

}  // namespace

std::string markdown_table(const Table& table) {
  std::string text = row_text(table.header, table.header.size()) + '|';
  for (const char side : table.alignment) text += side == 'r' ? "--:|" : "---|";
  text += '\n';
  for (const Row& row : table.rows) {
    if (!row.empty()) text += row_text(row, table.header.size());
  }
  return text;
}

std::string markdown_of(const Reports& reports) {
  std::string text = fmt::format("### onnxslim-cpp\n\n{}\n\n", totals_line(reports));
  if (reports.size() == 1) return text + details_of(reports.front());
  text += markdown_table(overview_table(reports)) + '\n';
  if (reports.size() > kMostDetailed) return text;
  for (const ModelReport& report : reports) {
    if (!report.before) continue;
    text += fmt::format("<details><summary><code>{}</code></summary>\n\n{}</details>\n\n", html_text(report.name),
                        details_of(report));
  }
  return text;
}

}  // namespace onnxslim
