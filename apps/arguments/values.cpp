#include "apps/arguments/values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>

#include "lib/error.h"
#include "lib/suggest.h"

namespace onnxslim {
namespace {

constexpr std::string_view kSeparators = " \t\r\n,;";
constexpr std::string_view kPunctuation = " \t\r\n,;[](){}'\"";
constexpr size_t kNowhere = std::string_view::npos;

std::string_view trimmed(std::string_view text, std::string_view edges) {
  const size_t first = text.find_first_not_of(edges);
  return first == kNowhere ? std::string_view() : text.substr(first, text.find_last_not_of(edges) - first + 1);
}

Words split(std::string_view text, std::string_view separators) {
  Words pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Spreadsheets and web pages bring no-break spaces and byte order marks, and papers a multiplication sign.
std::string in_plain_characters(std::string_view text) {
  std::string plain(text);
  for (const auto& [fancy, simple] : {std::pair<std::string_view, std::string_view>{"\u00a0", " "},
                                      {"\u00d7", ","},
                                      {"\uff0c", ","},
                                      {"\ufeff", ""}}) {
    for (size_t at = plain.find(fancy); at != kNowhere; at = plain.find(fancy, at)) {
      plain.replace(at, fancy.size(), simple);
    }
  }
  return plain;
}

// An x or a * parts dims only between sizes, since a dim's name may hold one too.
std::string with_commas_for_crosses(std::string text) {
  const auto is_size = [&](size_t at) { return at != kNowhere && (is_digit(text[at]) || text[at] == '?'); };
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] != 'x' && text[at] != 'X' && text[at] != '*') continue;
    const size_t before = text.find_last_not_of(' ', at - 1);
    const size_t after = text.find_first_not_of(" -", at + 1);
    const bool in_list = text.find(',') != kNowhere;
    const bool beside_a_name = !in_list && after != kNowhere && (is_size(before) || is_size(after));
    if ((is_size(before) && is_size(after)) || beside_a_name) text[at] = ';';
  }
  return text;
}

DeclaredDim parse_dim(const std::string& text, std::string_view shape) {
  if (text == "?" || text == "-1" || text == "*" || lowercase(text) == "none") return {};
  if (std::isalpha(static_cast<unsigned char>(text.front())) || text.front() == '_') return {.name = text};
  int64_t size = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (failure != std::errc() || end != text.data() + text.size() || size < 0) {
    throw Error("'" + text + "' in '" + std::string(shape) + "' is not a size: write a shape as 1,3,224,224");
  }
  return {.value = size};
}

// Where "a:1,3 b:1,4" or "a:1x3,b:1x4" goes on to its next entry.
size_t next_entry(std::string_view word) {
  const size_t gap = word.find_first_of(kSeparators, word.find(':'));
  const size_t colon = word.find(':', gap);
  return colon == kNowhere ? kNowhere : word.find_last_of(kSeparators, colon) + 1;
}

Words shape_entries(const Words& words) {
  Words entries;
  for (std::string word : words) {
    if (const size_t equals = word.rfind('='); equals != kNowhere && word.find(':', equals) == kNowhere) {
      word[equals] = ':';
    }
    if (!entries.empty() && (!word.contains(':') || word.starts_with(':'))) {
      entries.back() += " " + word;
      continue;
    }
    for (size_t next = next_entry(word); next != kNowhere; next = next_entry(word)) {
      entries.push_back(word.substr(0, next));
      word.erase(0, next);
    }
    entries.push_back(word);
  }
  return entries;
}

}  // namespace

std::vector<DeclaredDim> parse_dims(std::string_view text) {
  const std::string plain = in_plain_characters(trimmed(text, kSeparators));
  std::string dense = plain;
  std::erase(dense, ' ');
  if (dense.empty() || dense.contains(",,") || dense.contains("[,")) {
    throw Error("a size is missing in '" + std::string(text) + "': write a shape as 1,3,224,224");
  }
  std::vector<DeclaredDim> dims;
  for (const std::string& piece : split(with_commas_for_crosses(plain), kPunctuation)) {
    dims.push_back(parse_dim(piece, text));
  }
  return dims;
}

std::vector<InputShape> parse_input_shapes(const Words& words) {
  std::vector<InputShape> shapes;
  for (const std::string& entry : shape_entries(words)) {
    const size_t colon = entry.rfind(':');
    InputShape shape{.dims = parse_dims(colon == kNowhere ? entry : entry.substr(colon + 1))};
    if (colon != kNowhere) {
      shape.name = trimmed(std::string_view(entry).substr(0, colon), " \t{'\"");
    } else if (shape.dims.empty() || !shape.dims.front().name.empty()) {
      throw Error("'" + entry + "' is not NAME:SHAPE, as in image:1,3,224,224");
    }
    if (std::ranges::contains(shapes, shape.name, &InputShape::name)) {
      throw Error("'" + shape.name + "' is given two shapes");
    }
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

std::vector<InputFile> extract_input_files(Words& words) {
  std::vector<InputFile> files;
  Words rest;
  for (const std::string& word : words) {
    std::string entry(trimmed(word, kSeparators));
    if (!lowercase(entry).ends_with(".npy")) {
      rest.push_back(word);
      continue;
    }
    if (!rest.empty() && rest.back().ends_with(':')) {
      entry.insert(0, rest.back());
      rest.pop_back();
    }
    const size_t colon = entry.contains(':') ? entry.rfind(':') : entry.find('=');
    files.push_back({.name = colon == kNowhere ? "" : entry.substr(0, colon),
                     .path = std::string(trimmed(std::string_view(entry).substr(colon + 1), " "))});
  }
  words = std::move(rest);
  return files;
}

std::optional<DType> parse_dtype(std::string_view text) {
  constexpr auto kAliases = std::to_array<std::pair<std::string_view, DType>>({
      {"fp16", DType::Float16},
      {"f16", DType::Float16},
      {"half", DType::Float16},
      {"bf16", DType::BFloat16},
      {"fp32", DType::Float},
      {"f32", DType::Float},
      {"float32", DType::Float},
      {"fp64", DType::Double},
      {"float64", DType::Double},
  });
  const std::string name = lowercase(trimmed(text, kSeparators));
  for (const auto& [alias, dtype] : kAliases) {
    if (name == alias) return dtype;
  }
  for (int number = 1; number <= static_cast<int>(DType::BFloat16); ++number) {
    const DType dtype = dtype_from_number(number);
    if (is_numeric(dtype) && name == name_of(dtype)) return dtype;
  }
  return std::nullopt;
}

uint64_t parse_byte_size(std::string_view text) {
  constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();
  std::string size = lowercase(in_plain_characters(text));
  std::erase_if(size, [](char letter) { return letter == '_' || std::isspace(static_cast<unsigned char>(letter)); });
  if (size == "none" || size == "unlimited" || size == "inf" || size == "-1") return kNoLimit;
  // A comma parts thousands only before three digits: "1,5M" could mean two things, and is refused.
  for (size_t at = size.find(','); at != kNowhere; at = size.find(',', at + 1)) {
    if (std::min(size.find_first_not_of("0123456789", at + 1), size.size()) == at + 4) size.erase(at, 1);
  }

  double number = 0;
  const char* const last = size.data() + size.size();
  const auto [end, failure] = std::from_chars(size.data(), last, number);
  std::string_view unit(end, last);
  if (const size_t power = unit.empty() ? kNowhere : std::string_view("kmgt").find(unit.front()); power != kNowhere) {
    const bool is_binary = unit.substr(1).starts_with('i');
    for (size_t step = 0; step <= power; ++step) number *= is_binary ? 1024 : 1000;
    unit.remove_prefix(is_binary ? 2 : 1);
  }
  if (failure != std::errc() || !is_digit(size.front()) || !(unit.empty() || unit == "b" || unit == "bytes")) {
    throw Error("'" + std::string(text) + "' is not a size: write 4096, 1.5MB, 64KiB or none");
  }
  return number >= static_cast<double>(kNoLimit) ? kNoLimit : static_cast<uint64_t>(number);
}

Words split_list(const Words& words, const std::function<bool(const std::string&)>& is_name) {
  Words items;
  const auto add_if_name = [&](std::string_view word) {
    if (!is_name || !is_name(std::string(word))) return false;
    items.emplace_back(word);
    return true;
  };
  for (const std::string& word : words) {
    if (add_if_name(word)) continue;
    for (const std::string& part : split(word, ",")) {
      if (add_if_name(trimmed(part, kSeparators)) || add_if_name(trimmed(part, kPunctuation))) continue;
      items.append_range(split(in_plain_characters(part), kPunctuation));
    }
  }
  return items;
}

}  // namespace onnxslim
