#include "tests/support/text_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "lib/error.h"

namespace onnxslim::test {
namespace {

std::vector<std::string> lines_of(const std::string& file) {
  std::ifstream stream(file);
  if (!stream) throw Error("cannot read " + file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

void set_option(Options& options, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  const std::string value = word.substr(word.find('=') + 1);
  if (name == "aggressive") {
    options.aggressive = true;
  } else if (name == "chosen-opset") {
    options.opset_was_chosen = true;
  } else if (name == "fuse") {
    options.fuse_ops.push_back(value);
  } else if (name == "expand") {
    options.expand_ops.push_back(value);
  } else if (name == "keep-op") {
    options.keep_ops.push_back(value);
  } else if (name == "size-threshold") {
    options.size_threshold = std::stoull(value);
  } else if (name == "distrust-dim-names") {
    options.inference.trust_dim_names = false;
  } else {
    throw Error("unknown option in a text case: " + word);
  }
}

TextCase parse_case(const std::string& file, const std::vector<std::string>& lines, size_t line, size_t end) {
  TextCase parsed{.file = file, .title = lines[line].substr(3)};
  int opset = 17;
  for (++line; line < end && lines[line] != "--" && lines[line] != "-- refuses"; ++line) {
    const std::string key = lines[line].substr(0, lines[line].find(':'));
    const std::string value = lines[line].substr(lines[line].find(':') + 1);
    if (key == "rewrite") {
      if (value != " all") parsed.rewrites = parsed.options.only = split(value);
    } else if (key == "opset") {
      opset = std::stoi(value);
    } else if (key == "options") {
      for (const std::string& word : split(value)) set_option(parsed.options, word);
    } else if (key == "feed") {
      parsed.feeds.push_back(value);
    } else if (!key.empty() && !key.starts_with('#')) {
      parsed.model += lines[line] + '\n';
    }
  }
  if (line == end) throw Error(fmt::format("{}: the case '{}' has no line '--'", file, parsed.title));
  parsed.model = with_header(parsed.model, opset);
  parsed.refuses = lines[line] != "--";
  parsed.expected_line = ++line;
  for (; line < end && !lines[line].empty(); ++line) parsed.expected += lines[line] + '\n';
  parsed.expected_lines = line - parsed.expected_line;
  return parsed;
}

}  // namespace

std::vector<TextCase> read_cases(const std::string& file) {
  const std::vector<std::string> lines = lines_of(file);
  const auto starts_case = [](const std::string& line) { return line.starts_with("== "); };
  std::vector<TextCase> cases;
  for (auto start = std::ranges::find_if(lines, starts_case); start != lines.end();) {
    const auto next = std::find_if(start + 1, lines.end(), starts_case);
    cases.push_back(parse_case(file, lines, start - lines.begin(), next - lines.begin()));
    start = next;
  }
  return cases;
}

const std::vector<TextCase>& all_cases() {
  static const std::vector<TextCase> kCases = [] {
    std::vector<TextCase> cases;
    for (const auto& entry : std::filesystem::directory_iterator(ONNXSLIM_CASES)) {
      if (entry.path().extension() == ".txt") cases.append_range(read_cases(entry.path()));
    }
    std::ranges::stable_sort(cases, {}, &TextCase::file);
    return cases;
  }();
  return kCases;
}

void write_expected(const std::vector<TextCase>& cases) {
  for (size_t index = cases.size(); index-- > 0;) {  // Backwards, so that line numbers stay right.
    const TextCase& updated = cases[index];
    const std::vector<std::string> lines = lines_of(updated.file);
    std::ofstream stream(updated.file);
    for (size_t line = 0; line < lines.size(); ++line) {
      stream << lines[line] << '\n';
      if (line + 1 != updated.expected_line) continue;
      stream << updated.expected;
      line += updated.expected_lines;
    }
  }
}

std::string with_header(const std::string& text, int opset) {
  if (text.substr(text.find_first_not_of(" \n")).starts_with('<')) return text;
  return fmt::format("<ir_version: {}, opset_import: [\"\" : {}]>\n{}", opset < 19 ? 8 : 10, opset, text);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, separator);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

}  // namespace onnxslim::test
