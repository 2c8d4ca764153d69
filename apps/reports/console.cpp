#include "apps/reports/console.h"

#include <algorithm>

#include "apps/reports/tables.h"
#include "apps/terminal/log.h"

namespace onnxslim {
namespace {

void print_spaced(const Table& table) {
  if (table.rows.empty()) return;
  print_line();
  print(table);
}

void print_details(const ModelReport& report, bool verbose) {
  print(before_after_table(report));
  if (verbose) {
    print_spaced(rewrites_table(report));
    print_spaced(phases_table(report));
  }
  if (report.check) {
    print_spaced(check_table(*report.check));
    print_line(check_line(*report.check));
  }
  for (const Explanation& explanation : report.explanations) print_spaced(explanation_table(explanation));
  if (!report.notes.empty()) print_line();
  for (const std::string& note : report.notes) print_line(note);
}

}  // namespace

void print_results(const Reports& reports, const Settings& settings, bool overview) {
  if (settings.inspect && !overview) {
    if (any_was_read(reports)) print(side_by_side_table(reports));
    for (const ModelReport& report : reports) std::ranges::for_each(report.notes, print_line);
    return;
  }
  for (const ModelReport& report : reports) {
    if (report.skipped && !overview) print_line("Skipped, as " + report.output + " exists.");
    if (!report.after || (overview && !settings.verbose && report.explanations.empty())) continue;
    print_details(report, settings.verbose);
    if (overview) print_line();
  }
  if (!overview) return;
  print(overview_table(reports));
  print_line();
  print_line(totals_line(reports));
}

void log_problems(const Reports& reports, bool overview) {
  for (const ModelReport& report : reports) {
    const auto about = [&](const std::string& message) {
      return overview && !message.contains(report.input) ? report.name + ": " + message : message;
    };
    for (const std::string& warning : report.warnings) log_warning(about(warning));
    if (report.failed()) log_error(about(report.error));
  }
}

}  // namespace onnxslim
