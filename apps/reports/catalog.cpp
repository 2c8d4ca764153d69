#include "apps/reports/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/arguments/names.h"
#include "apps/reports/documents.h"
#include "passes/passes.h"
#include "patterns/pattern.h"

namespace onnxslim {
namespace {

constexpr std::string_view kIntroduction = R"(# Passes and patterns

Generated from the registries: `scripts/slim --list-patterns markdown > docs/patterns.md`.

`--skip-optimizations` and `--skip-fusion-patterns` both take any name on this page. A pattern is applied only where it
keeps the results, makes the graph cheaper and keeps to the size rule; `--explain` says why it was not.
)";

constexpr int kOldestOpset = 7;

std::string condition_of(const Pattern& pattern) {
  std::vector<std::string> needs;
  if (pattern.gate == Gate::Aggressive) needs.emplace_back("--aggressive");
  if (pattern.gate == Gate::ChosenOpset) needs.emplace_back("--opset");
  if (pattern.gate == Gate::OnRequest) needs.push_back(fmt::format("--fuse-ops {}", info_of(pattern.fuses).name));
  if (pattern.fuses != Op::Other && info_of(pattern.fuses).since > kOldestOpset) {
    needs.push_back(fmt::format("opset {}+", info_of(pattern.fuses).since));
  }
  return fmt::format("{}", fmt::join(needs, ", "));
}

Table passes_table() {
  Table table{.header = {"Pass", "What it does"}, .alignment = "ll"};
  for (const Pass& pass : all_passes()) table.rows.push_back({std::string(pass.name), std::string(pass.summary)});
  return table;
}

Table patterns_table() {
  Table table{.header = {"Pattern", "Identity", "Needs"}, .alignment = "lll"};
  for (const Pattern& pattern : all_patterns()) {
    table.rows.push_back({std::string(pattern.name), std::string(pattern.identity), condition_of(pattern)});
  }
  return table;
}

Table aliases_table() {
  Table table{.header = {"Name in onnxslim", "Stands for"}, .alignment = "ll"};
  for (const auto& [name, rewrites] : onnxslim_aliases()) {
    const bool is_all = rewrites.size() == all_patterns().size();
    table.rows.push_back({std::string(name), is_all ? "every pattern" : fmt::format("{}", fmt::join(rewrites, ", "))});
  }
  return table;
}

}  // namespace

void print_catalog(bool as_markdown) {
  if (as_markdown) {
    fmt::print("{}\n## Passes\n\n{}\n## Patterns\n\n{}\n## Names from onnxslim\n\n{}", kIntroduction,
               markdown_table(passes_table()), markdown_table(patterns_table()), markdown_table(aliases_table()));
    return;
  }
  print(passes_table());
  print_line();
  print(patterns_table());
  print_line();
  print(aliases_table());
}

}  // namespace onnxslim
