#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

namespace onnxslim::test {

/// A family of small models in tests/rules, whose README gives the format.
struct RuleTemplate {
  std::string title;
  std::string text;
};

struct RuleInstance {
  std::string model;                            // ONNX text, with its header.
  std::map<std::string, std::string> types;     // What inference must say of some values.
  std::map<std::string, std::string> settings;  // The other `key: value` lines.
};

std::vector<RuleTemplate> all_rule_templates();
RuleInstance instantiate(const RuleTemplate& family, std::mt19937_64& random);

}  // namespace onnxslim::test
