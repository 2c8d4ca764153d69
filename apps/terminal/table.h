#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxslim {

enum class Tone : uint8_t { Plain, Strong, Good, Bad };

struct Cell {
  Cell(std::string content = {}, Tone shade = Tone::Plain) : text(std::move(content)), tone(shade) {}
  Cell(const char* content) : text(content) {}

  std::string text;  // Any bytes: each renderer escapes them.
  Tone tone = Tone::Plain;
  double number = 0;  // What a page sorts it by, in a column of numbers.
};

using Row = std::vector<Cell>;

struct Table {
  Row header;
  std::string alignment;  // 'l' or 'r' for each column.
  std::vector<Row> rows;  // An empty row is a rule. A short one ends in empty cells.
};

/// Wraps cells so that no line is wider than `columns`.
std::string render_text(const Table& table, size_t columns, bool colour);

/// To standard output: fitted to it, and coloured if it is a terminal and NO_COLOR is not set.
void print(const Table& table);
/// One line to standard output, made printable.
void print_line(const std::string& line = {});

}  // namespace onnxslim
