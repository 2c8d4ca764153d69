#include "lib/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace onnxslim {

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  const std::string from = lowercase(a);
  const std::string to = lowercase(b);
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::string suggestion(std::string_view misspelt, std::vector<std::string> candidates) {
  constexpr size_t kMostShown = 3;
  constexpr size_t kSlack = 2;
  std::vector<std::pair<size_t, std::string>> ranked;
  for (std::string& candidate : candidates) {
    if (candidate.empty()) continue;
    // People also type just the part of a long name that they remember.
    const bool is_part = misspelt.size() > 2 && lowercase(candidate).contains(lowercase(misspelt));
    const size_t distance = edit_distance(misspelt, candidate);
    ranked.emplace_back(is_part ? std::min(distance, kSlack) : distance, std::move(candidate));
  }
  std::ranges::sort(ranked);
  ranked.erase(std::ranges::unique(ranked).begin(), ranked.end());

  size_t shown = std::min(kMostShown, ranked.size());
  while (shown > 1 && ranked[shown - 1].first > ranked[0].first + kSlack) --shown;
  std::string text;
  for (size_t index = 0; index < shown; ++index) {
    const char* joint = index + 1 == shown ? " or '" : ", '";
    text += (index == 0 ? "; did you mean '" : joint) + ranked[index].second + "'";
  }
  return text.empty() ? text : text + "?";
}

}  // namespace onnxslim
