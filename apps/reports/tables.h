#pragma once

#include "apps/reports/report.h"
#include "apps/terminal/table.h"

// What the terminal, Markdown and HTML all show.
namespace onnxslim {

/// Interface, operators and size of a model before and after.
Table before_after_table(const ModelReport& report);
/// The same of several inspected models.
Table side_by_side_table(const Reports& reports);
/// One row for each model.
Table overview_table(const Reports& reports);
Table rewrites_table(const ModelReport& report);
Table phases_table(const ModelReport& report);
Table check_table(const CheckResult& check);
Table explanation_table(const Explanation& explanation);
/// Those that a file shows of one model, its statistics first.
std::vector<Table> detail_tables(const ModelReport& report);

/// As in "3 models: 2 ok, 1 failed. 1,200 to 800 nodes (-33%), ...".
std::string totals_line(const Reports& reports);
/// As in "Model check passed in 3 runs: ...".
std::string check_line(const CheckResult& check);

}  // namespace onnxslim
