#pragma once

#include <string>
#include <string_view>

#include "apps/reports/report.h"
#include "apps/terminal/table.h"

// Reports as files. Whatever bytes a model's names hold, they stay text in each.
namespace onnxslim {

/// In the schema of docs/reports.md.
std::string json_of(const Reports& reports);
std::string markdown_of(const Reports& reports);
std::string html_of(const Reports& reports);
/// A row for each output of each node of an inferred model.
std::string csv_of_nodes(Model& model);

std::string markdown_table(const Table& table);
std::string html_text(std::string_view text);

/// A report as bytes for another process, with nothing lost.
std::string pack_report(const ModelReport& report);
ModelReport unpack_report(const std::string& packed);

}  // namespace onnxslim
