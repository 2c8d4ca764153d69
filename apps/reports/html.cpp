#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "apps/reports/documents.h"
#include "apps/reports/page.h"
#include "apps/reports/tables.h"
#include "apps/terminal/text.h"
#include "apps/version.h"

namespace onnxslim {
namespace {

constexpr auto kToneClasses = std::to_array<const char*>({"", " strong", " good", " bad"});

// `link` wraps the first cell.
std::string row_html(const Row& row, const std::string& alignment, const std::string& link = {}) {
  std::string html = "<tr>";
  for (size_t index = 0; index < alignment.size(); ++index) {
    const Cell cell = index < row.size() ? row[index] : Cell();
    std::string text = html_text(cell.text);
    if (index == 0 && !link.empty()) text = fmt::format(R"(<a href="#{}">{}</a>)", link, text);
    const std::string number = alignment[index] == 'r' ? fmt::format(R"( data-number="{}")", cell.number) : "";
    html += fmt::format(R"(<td class="{}{}"{}>{}</td>)", alignment[index], kToneClasses[static_cast<size_t>(cell.tone)],
                        number, text);
  }
  return html + "</tr>\n";
}

// The overview sorts by any column, and links each row to its model.
std::string table_html(const Table& table, bool is_overview = false) {
  std::string html = is_overview ? R"(<table id="overview"><thead><tr>)" : "<table><thead><tr>";
  for (size_t index = 0; index < table.header.size(); ++index) {
    const std::string text = html_text(table.header[index].text);
    html += fmt::format(R"(<th class="{}">{}</th>)", table.alignment[index],
                        is_overview ? "<button>" + text + "</button>" : text);
  }
  html += "</tr></thead><tbody>\n";
  for (size_t index = 0; index < table.rows.size(); ++index) {
    if (table.rows[index].empty()) continue;
    html += row_html(table.rows[index], table.alignment, is_overview ? fmt::format("model{}", index) : "");
  }
  return html + "</tbody></table>\n";
}

std::string bar(const char* kind, int64_t count, int64_t most) {
  return fmt::format(R"(<div><i class="{}" style="width:{:.1f}%"></i>{}</div>)", kind, 85.0 * count / most,
                     format_count(count));
}

std::string operator_chart(const Statistics& before, const Statistics& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto& [type, count] : before.operators) counts[type].first = count;
  for (const auto& [type, count] : after.operators) counts[type].second = count;
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> rows(counts.begin(), counts.end());
  const auto larger = [](const auto& row) { return std::max(row.second.first, row.second.second); };
  std::ranges::stable_sort(rows, std::greater(), larger);

  std::string html = R"(<figure><figcaption>Operators <i class="before"></i>before <i class="after"></i>after)"
                     R"(</figcaption><div class="chart">)";
  for (const auto& [type, count] : rows) {
    const int64_t most = larger(rows.front());
    html += fmt::format("<span>{}</span><div>{}{}</div>\n", html_text(type), bar("before", count.first, most),
                        bar("after", count.second, most));
  }
  return html + "</div></figure>\n";
}

std::string section_html(const ModelReport& report, size_t index, bool open) {
  std::string html = fmt::format(R"(<details id="model{}"{}><summary>{}</summary>)", index, open ? " open" : "",
                                 html_text(report.name));
  const auto add_paragraph = [&](const char* kind, const std::string& text) {
    html += fmt::format("<p class=\"{}\">{}</p>\n", kind, html_text(text));
  };
  if (report.failed()) add_paragraph("bad", report.error);
  if (report.skipped) add_paragraph("note", "Skipped, as its output exists.");
  for (const std::string& warning : report.warnings) add_paragraph("note", "Warning: " + warning);
  if (report.check) add_paragraph("note", check_line(*report.check));
  for (const std::string& note : report.notes) add_paragraph("note", note);

  html += R"(<div class="panels">)";
  if (report.after) html += operator_chart(*report.before, *report.after);
  std::vector<Table> tables = detail_tables(report);
  if (!tables.empty()) std::ranges::rotate(tables, tables.begin() + 1);  // The rewrites go next to the chart.
  for (const Table& table : tables) html += table_html(table);
  return html + "</div></details>\n";
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    html += std::string_view("&<>\"'").contains(letter) ? fmt::format("&#{:d};", letter) : std::string(1, letter);
  }
  return html;
}

std::string html_of(const Reports& reports) {
  std::string html = fmt::format("{}<h1>onnxslim-cpp <small>{}</small></h1>\n<p>{}</p>\n{}", kPageStart, version(),
                                 html_text(totals_line(reports)), table_html(overview_table(reports), true));
  for (size_t index = 0; index < reports.size(); ++index) html += section_html(reports[index], index, index == 0);
  return html + kPageEnd;
}

}  // namespace onnxslim
