#include "apps/reports/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "apps/terminal/text.h"

namespace onnxslim {
namespace {

using Columns = std::vector<const Statistics*>;

Cell sortable(std::string text, double number, Tone tone = Tone::Plain) {
  Cell cell(std::move(text), tone);
  cell.number = number;
  return cell;
}

Cell count_cell(int64_t count) { return sortable(format_count(count), static_cast<double>(count)); }
Cell bytes_cell(uint64_t bytes) { return sortable(format_bytes(bytes), static_cast<double>(bytes)); }

Cell change_cell(double before, double after) {
  const double change = before > 0 ? after / before - 1 : 0;
  return sortable(format_change(before, after), change, change < 0 ? Tone::Good : Tone::Plain);
}

Cell opsets_cell(const Statistics& statistics) {
  std::vector<std::string> opsets;
  opsets.reserve(statistics.opsets.size());
  for (const auto& [domain, version] : statistics.opsets) {
    opsets.push_back(domain == "ai.onnx" ? std::to_string(version) : fmt::format("{} {}", domain, version));
  }
  return fmt::format("{}", fmt::join(opsets, ", "));
}

void add_row(Table& table, const Cell& label, const Columns& columns,
             const std::function<Cell(const Statistics&)>& cell_of) {
  Row& row = table.rows.emplace_back(1, label);
  for (const Statistics* statistics : columns) row.push_back(cell_of(*statistics));
}

void add_ports(Table& table, const char* kind, const Columns& columns, std::vector<PortSummary> Statistics::* ports) {
  std::unordered_map<std::string, size_t> row_of;
  for (size_t column = 0; column < columns.size(); ++column) {
    for (const PortSummary& port : columns[column]->*ports) {
      const auto [entry, is_new] = row_of.try_emplace(port.name, table.rows.size());
      if (is_new) table.rows.emplace_back(columns.size() + 1).front() = kind + port.name;
      table.rows[entry->second][column + 1] = port.type;
    }
  }
}

void add_operators(Table& table, const Columns& columns, bool with_change) {
  std::set<std::string> types;
  for (const Statistics* statistics : columns) {
    for (const auto& [type, count] : statistics->operators) types.insert(type);
  }
  for (const std::string& type : types) {
    add_row(table, type, columns, [&](const Statistics& statistics) {
      return count_cell(statistics.operators.contains(type) ? statistics.operators.at(type) : 0);
    });
    Row& row = table.rows.back();
    if (!with_change || row[1].number == row[2].number) continue;
    const double change = row[2].number - row[1].number;
    row.emplace_back(fmt::format("{:+.0f}", change), change < 0 ? Tone::Good : Tone::Plain);
  }
  if (!types.empty()) table.rows.emplace_back();
}

Table statistics_table(Row header, const Columns& columns, bool with_change) {
  Table table{.header = std::move(header)};
  table.alignment = "l" + std::string(table.header.size() - 1, 'r');
  add_row(table, "IR version", columns, [](const Statistics& model) { return count_cell(model.ir_version); });
  add_row(table, "Opset", columns, opsets_cell);
  add_ports(table, "Input ", columns, &Statistics::inputs);
  add_ports(table, "Output ", columns, &Statistics::outputs);
  table.rows.emplace_back();
  add_operators(table, columns, with_change);

  const auto add_total = [&](const char* label, const std::function<Cell(const Statistics&)>& cell_of) {
    add_row(table, {label, Tone::Strong}, columns, cell_of);
    Row& row = table.rows.back();
    if (with_change) row.push_back(change_cell(row[1].number, row[2].number));
  };
  add_total("Nodes", [](const Statistics& model) { return count_cell(model.nodes); });
  add_total("Parameters", [](const Statistics& model) { return count_cell(model.parameters); });
  add_total("Size", [](const Statistics& model) { return bytes_cell(model.bytes); });
  return table;
}

Cell status_cell(const ModelReport& report) {
  if (report.failed()) return {"failed: " + report.error, Tone::Bad};
  return report.check ? "ok, checked" : report.status();
}

}  // namespace

Table before_after_table(const ModelReport& report) {
  Table table = statistics_table({report.name, "Before", "After", "Change"}, {&*report.before, &*report.after}, true);
  table.rows.push_back({{"Time", Tone::Strong}, {}, format_seconds(report.seconds)});
  return table;
}

Table side_by_side_table(const Reports& reports) {
  Row header(1);
  Columns columns;
  for (const ModelReport& report : reports) {
    if (!report.before) continue;
    header.emplace_back(report.name);
    columns.push_back(&*report.before);
  }
  Table table = statistics_table(std::move(header), columns, false);
  add_row(table, {"Multiply-accumulates", Tone::Strong}, columns, [](const Statistics& model) {
    return model.multiply_accumulates ? count_cell(*model.multiply_accumulates) : "not known";
  });
  return table;
}

Table overview_table(const Reports& reports) {
  Table table{.header = {"Model", "Nodes", "After", "Change", "Size", "After", "Time", "Status"},
              .alignment = "lrrrrrrl"};
  for (const ModelReport& report : reports) {
    Row& row = table.rows.emplace_back(table.header.size());
    row[0] = report.name;
    if (report.before) {
      row[1] = count_cell(report.before->nodes);
      row[4] = bytes_cell(report.before->bytes);
    }
    if (report.after) {
      row[2] = count_cell(report.after->nodes);
      row[3] = change_cell(row[1].number, row[2].number);
      row[5] = bytes_cell(report.after->bytes);
    }
    if (report.before) row[6] = sortable(format_seconds(report.seconds), report.seconds);
    row[7] = status_cell(report);
  }
  return table;
}

Table rewrites_table(const ModelReport& report) {
  Table table{.header = {"Rewrite", "Times", "Nodes removed"}, .alignment = "lrr"};
  for (const auto& [name, tally] : report.rewrites) {
    table.rows.push_back({name, count_cell(tally.steps), count_cell(tally.nodes_removed)});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const Row& row) { return row[2].number; });
  return table;
}

Table phases_table(const ModelReport& report) {
  Table table{.header = {"Phase", "Time"}, .alignment = "lr"};
  for (const auto& [name, seconds] : report.phases) {
    table.rows.push_back({name, sortable(format_seconds(seconds), seconds)});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const Row& row) { return row[1].number; });
  return table;
}

Table check_table(const CheckResult& check) {
  Table table{.header = {"Output", "Largest error", "Result"}, .alignment = "lrl"};
  for (const OutputCheck& output : check.outputs) {
    const Cell agreement(output.random ? "random, so its values are not compared" : "agrees", Tone::Good);
    table.rows.push_back({output.name, output.random ? "" : fmt::format("{:.3g}", output.largest_error),
                          output.mismatch.empty() ? agreement : Cell(output.mismatch, Tone::Bad)});
  }
  return table;
}

Table explanation_table(const Explanation& explanation) {
  Table table{.header = {"Why it stayed", explanation.node}, .alignment = "ll"};
  for (const PortSummary& input : explanation.inputs) table.rows.push_back({"Input " + input.name, input.type});
  for (const PortSummary& output : explanation.outputs) table.rows.push_back({"Output " + output.name, output.type});
  for (const auto& [pattern, text] : explanation.reasons) {
    table.rows.push_back({{pattern.empty() ? "Stays" : pattern, Tone::Strong}, text});
  }
  return table;
}

std::vector<Table> detail_tables(const ModelReport& report) {
  if (!report.before) return {};
  std::vector<Table> tables = {report.after ? before_after_table(report) : side_by_side_table({report})};
  tables.push_back(rewrites_table(report));
  if (report.check) tables.push_back(check_table(*report.check));
  for (const Explanation& explanation : report.explanations) tables.push_back(explanation_table(explanation));
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

std::string totals_line(const Reports& reports) {
  const Totals totals = totals_of(reports);
  std::string line = fmt::format("{}: {} ok", format_count(std::ssize(reports), "model"), format_count(totals.ok));
  if (totals.skipped > 0) line += fmt::format(", {} skipped", format_count(totals.skipped));
  if (totals.failed > 0) line += fmt::format(", {} failed", format_count(totals.failed));
  if (totals.bytes_before == 0) return line + ".";
  const std::string change = format_change(totals.nodes_before, totals.nodes_after);
  return fmt::format("{}. From {} to {} nodes{}, and from {} to {}.", line, format_count(totals.nodes_before),
                     format_count(totals.nodes_after), change.empty() ? "" : " (" + change + ")",
                     format_bytes(totals.bytes_before), format_bytes(totals.bytes_after));
}

std::string check_line(const CheckResult& check) {
  std::vector<std::string> sizes = check.runs;
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  std::erase(sizes, "");
  return fmt::format("Model check {} in {}{}{}", check.failure.empty() ? "passed" : "failed",
                     format_count(std::ssize(check.runs), "run"), sizes.empty() ? "" : ": ", fmt::join(sizes, "; "));
}

}  // namespace onnxslim
