#pragma once

#include <string>
#include <vector>

#include "patterns/options.h"

namespace onnxslim::test {

/// One case of tests/cases, whose README gives the format.
struct TextCase {
  std::string file;
  std::string title;
  std::vector<std::string> rewrites;  // The one under test first; empty for the whole pipeline.
  Options options;
  std::vector<std::string> feeds;  // What follows `feed:`.
  std::string model;               // ONNX text, with its header.
  bool refuses = false;
  std::string expected;      // The listing of the result.
  size_t expected_line = 0;  // Where that starts in the file, counted from 0, and its length in lines.
  size_t expected_lines = 0;
};

/// Throws Error for a malformed file.
std::vector<TextCase> read_cases(const std::string& file);
/// Those of every file in tests/cases.
const std::vector<TextCase>& all_cases();
/// Writes `expected` of each case into its file. Cases of one file come in order.
void write_expected(const std::vector<TextCase>& cases);

/// A bare graph gets a header for `opset`.
std::string with_header(const std::string& text, int opset = 17);
std::vector<std::string> split(const std::string& text, char separator = ' ');

}  // namespace onnxslim::test
