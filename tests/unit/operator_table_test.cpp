#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "shape_inference/registry.h"

namespace onnxslim {
namespace {

using Versions = std::map<int, onnx::OpSchema>;

std::map<std::string, Versions> schemas_of(std::string_view domain) {
  std::map<std::string, Versions> schemas;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (schema.domain() == domain) schemas[schema.Name()].emplace(schema.SinceVersion(), schema);
  }
  return schemas;
}

size_t fewest_inputs_from_opset_7(const Versions& versions) {
  auto version = versions.upper_bound(7);
  if (version != versions.begin()) --version;
  int fewest = INT32_MAX;
  for (; version != versions.end(); ++version) fewest = std::min(fewest, version->second.min_input());
  return fewest;
}

std::string section(std::string_view title, std::string_view domain) {
  std::map<std::string, std::string> sources;
  for (const auto& [name, versions] : schemas_of(domain)) sources[name] = "libonnx";
  if (domain.empty()) sources["Constant"] = "read as a constant";
  for (const Rule& rule : all_rules()) {
    if (rule.domain == domain) sources[std::string(rule.type)] = "own rule";
  }
  std::string text = fmt::format("\n## {}\n\n| operator | inferred by |\n|---|---|\n", title);
  for (const auto& [name, source] : sources) text += fmt::format("| {} | {} |\n", name, source);
  return text;
}

std::string operator_page() {
  return "# Operators\n\n"
         "Where the type and shape of each operator's results come from; [inference.md](inference.md) explains the two "
         "sources.\nAn operator that is not listed is kept, and its results are unknown.\n"
         "`UPDATE_CASES=1 build/bin/unit-tests \"[operators]\"` generates this page from the registry.\n" +
         section("Default domain", "") + section("`ai.onnx.ml`", kMlDomain) +
         section("`com.microsoft`", kMicrosoftDomain);
}

}  // namespace

TEST_CASE("the list of standard operators agrees with libonnx's schemas", "[operators]") {
  CHECK(onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second == kNewestOpset);
  const auto schemas = schemas_of("");
  CHECK(schemas.size() == kStandardOpCount);
  for (const auto& [name, versions] : schemas) {
    INFO(name);
    const Op op = standard_op(name, kNewestOpset);
    REQUIRE(op != Op::Other);
    CHECK(info_of(op).since == versions.begin()->first);
    CHECK(info_of(op).min_inputs == fewest_inputs_from_opset_7(versions));
  }
}

TEST_CASE("docs/operators.md is current", "[operators]") {
  const char* path = ONNXSLIM_TESTS "/../docs/operators.md";
  if (std::getenv("UPDATE_CASES")) std::ofstream(path) << operator_page();
  std::stringstream page;
  page << std::ifstream(path).rdbuf();
  CHECK(page.str() == operator_page());
}

}  // namespace onnxslim
