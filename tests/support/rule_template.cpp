#include "tests/support/rule_template.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>

#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

/// Where `wanted` first stands outside parentheses, or the size of the text.
size_t find_outside_parentheses(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text[at] == wanted) return at;
    depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
  }
  return text.size();
}

class Expander {
 public:
  explicit Expander(std::mt19937_64& random) : random_(random) {}

  void define(char name, const std::string& text) { variables_[name] = text; }

  std::string expand(std::string_view text) {
    std::string result;
    for (size_t at = 0; (at = text.find('$')) != std::string_view::npos;) {
      result += text.substr(0, at);
      const char name = text[at + 1];
      text.remove_prefix(at + 2);
      if (name != '(') {
        result += expand(std::string(variables_.at(name)));
        continue;
      }
      const size_t end = find_outside_parentheses(text, ')');
      result += draw(text.substr(0, end));
      text.remove_prefix(end + 1);
    }
    return result + std::string(text);
  }

 private:
  std::string draw(std::string_view text) {
    if (text.size() > 1 && text[1] == '=') return variables_[text[0]] = draw(text.substr(2));
    if (const size_t star = text.find('*'); star <= 2) {
      std::vector<std::string> items(std::stoi(expand(text.substr(0, star))));
      for (std::string& item : items) item = draw(text.substr(star + 1));
      return fmt::format("{}", fmt::join(items, ","));
    }
    std::vector<std::string_view> choices;
    for (size_t bar = 0; (bar = find_outside_parentheses(text, '|')) < text.size(); text.remove_prefix(bar + 1)) {
      choices.push_back(text.substr(0, bar));
    }
    choices.push_back(text);
    std::string chosen = expand(choices[random_() % choices.size()]);
    const size_t dots = chosen.find("..");
    if (dots == std::string::npos || dots == 0 || std::isdigit(chosen[dots - 1]) == 0) return chosen;
    const int low = std::stoi(chosen);
    return std::to_string(low + static_cast<int>(random_() % (std::stoi(chosen.substr(dots + 2)) - low + 1)));
  }

  std::mt19937_64& random_;
  std::map<char, std::string> variables_;
};

/// Turns each `#3` or `#[0.5, 1]` into the name of a new initializer.
std::string name_literals(std::string line, std::vector<std::string>& initializers) {
  for (size_t at = 0; (at = line.find('#')) != std::string::npos;) {
    const bool is_list = line[at + 1] == '[';
    const size_t end = is_list ? line.find(']', at) + 1 : line.find_first_of(",)", at);
    const std::string numbers = is_list ? line.substr(at + 2, end - at - 3) : line.substr(at + 1, end - at - 1);
    const std::string name = fmt::format("literal{}", initializers.size());
    initializers.push_back(fmt::format("{}{} {} = {{{}}}", numbers.contains('.') ? "float" : "int64",
                                       is_list ? fmt::format("[{}]", split(numbers, ',').size()) : "", name, numbers));
    line.replace(at, end - at, name);
  }
  return line;
}

}  // namespace

std::vector<RuleTemplate> all_rule_templates() {
  std::vector<RuleTemplate> templates;
  for (const auto& entry : std::filesystem::directory_iterator(ONNXSLIM_TESTS "/rules")) {
    if (entry.path().extension() != ".txt") continue;
    std::ifstream file(entry.path());
    std::string definitions;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("== ")) {
        templates.push_back({.title = line.substr(3), .text = definitions});
      } else if (!line.empty()) {
        (line.starts_with("def ") ? definitions : templates.back().text) += line + '\n';
      }
    }
  }
  std::ranges::sort(templates, {}, &RuleTemplate::title);
  return templates;
}

RuleInstance instantiate(const RuleTemplate& family, std::mt19937_64& random) {
  Expander expander(random);
  RuleInstance instance{
      .settings = {{"opset", "21"}, {"in", ""}, {"determined", "always"}, {"runs", "yes"}, {"empty", "yes"}}};
  std::vector<std::string> initializers;
  std::string nodes;
  for (const std::string& written : split(family.text, '\n')) {
    if (written.starts_with("def ")) {
      expander.define(written[4], written.substr(7));
      continue;
    }
    const std::string line = expander.expand(written);
    const size_t colon = line.find(':');
    const std::string key = line.substr(0, colon);
    const std::string value = colon == std::string::npos ? "" : line.substr(std::min(colon + 2, line.size()));
    if (key.starts_with("type of ")) {
      instance.types[key.substr(8)] = value;
    } else if (instance.settings.contains(key)) {
      instance.settings[key] = value;
    } else if (key != "let") {
      nodes += "  " + name_literals(line, initializers) + '\n';
    }
  }
  std::string& inputs = instance.settings["in"];
  // ONNX text takes empty brackets for an unknown rank.
  for (size_t at = 0; (at = inputs.find("[]")) != std::string::npos;) inputs.erase(at, 2);
  instance.model = fmt::format(
      "<ir_version: 10, opset_import: [\"\" : {}, \"com.microsoft\" : 1, \"ai.onnx.ml\" : 3]>\n"
      "g ({}) => ()\n<{}>\n{{\n{}}}",
      instance.settings["opset"], inputs, fmt::join(initializers, ", "), nodes);
  return instance;
}

}  // namespace onnxslim::test
