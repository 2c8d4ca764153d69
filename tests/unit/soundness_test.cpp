#include "tests/support/soundness.h"

#include <fmt/format.h>
#include <onnx/checker.h>

#include <algorithm>
#include <catch2/benchmark/catch_benchmark.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "lib/io/model_file.h"
#include "lib/io/text.h"
#include "lib/ops/inserter.h"
#include "passes/pipeline.h"
#include "shape_inference/annotate.h"
#include "shape_inference/inference.h"
#include "shape_inference/registry.h"
#include "tests/support/agreement.h"
#include "tests/support/listing.h"
#include "tests/support/rule_template.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

std::string setting(const char* variable, const std::string& fallback) {
  const char* value = std::getenv(variable);
  return value ? value : fallback;
}

/// Small sizes and, for inputs that can be a rule's parameter, numbers of either sign.
Feed random_feed(const Model& model, std::mt19937_64& random, size_t attempt, bool may_be_empty) {
  const Ints sizes = attempt % 2 == 0 ? Ints{may_be_empty ? 0 : 1, 1, 1, 2, 3, 4} : Ints{1, 2, 3, 4, 6, 7, 8, 12};
  const int64_t common = sizes[random() % sizes.size()];
  std::string line;
  for (const GraphInput& input : model.graph().inputs) {
    const DeclaredType& type = input.port.type;
    for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>())) {
      const int64_t size = attempt % 3 == 0 ? common : sizes[random() % sizes.size()];
      if (!dim.value) line += fmt::format(" {}={}", dim.name, size);
    }
    const bool is_scalar = type.shape && (type.shape->empty() || *type.shape == std::vector{DeclaredDim{.value = 1}});
    if (is_scalar && type.dtype == DType::Int64)
      line += fmt::format(" {}={}", input.port.name, static_cast<int>(random() % 12) - 4);
  }
  return make_feed(model, line, random());
}

std::vector<Feed> random_feeds(const Model& model, const RuleInstance& instance, std::mt19937_64& random) {
  std::vector<Feed> feeds(12);
  for (size_t attempt = 0; attempt < feeds.size(); ++attempt) {
    feeds[attempt] = random_feed(model, random, attempt, instance.settings.at("empty") != "no");
  }
  return feeds;
}

std::mt19937_64 generator_for(const RuleTemplate& family) {
  const std::string text = family.title + setting("SEED", "");
  std::seed_seq seed(text.begin(), text.end());
  return std::mt19937_64(seed);
}

/// What libonnx, with its own inference, has against the model.
std::string objection_to(Model& model) {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(serialize_model(model)));
  try {
    onnx::checker::check_model(proto, true);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string fault_in_annotation(const std::string& text) {
  const auto model = parse_model(text);
  if (!objection_to(*model).empty()) return {};
  infer_model(*model);
  annotate(*model);
  return objection_to(*model);
}

/// Without the numbers of unnamed symbols.
std::string spell(const Type& type) {
  std::string text;
  for (const char letter : to_string(type)) {
    if (!text.ends_with('?') || std::isdigit(letter) == 0) text += letter;
  }
  return text;
}

struct Tally {
  size_t checked = 0;
  size_t determined = 0;
  std::string rejection;
  std::set<const Rule*> rules;
};

/// Returns what is wrong, or nothing.
std::string try_instance(const RuleInstance& instance, std::mt19937_64& random, Tally& tally) {
  const auto model = parse_model(instance.model);
  infer_model(*model);
  std::map<std::string, std::string> types;
  std::set<const Rule*> rules;
  for_each_node(model->graph(), [&](const Node& node) {
    rules.insert(find_rule(node, model->opset(node.domain)));
    for (const Value* value : node.outputs) {
      if (value) types[value->name] = node.contradictory ? "a contradiction" : spell(value->type);
    }
  });
  for (const auto& [name, expected] : instance.types) {
    if (types[name] != expected) return fmt::format("'{}' is {}, not {}", name, types[name], expected);
  }
  if (instance.settings.at("runs") == "no") {
    if (instance.types.empty()) return "it checks nothing";
    ++tally.determined;
  } else {
    const Coverage coverage = coverage_of(*model);
    const Soundness soundness = check_soundness(*model, random_feeds(*model, instance, random), 2);
    if (!soundness.mismatch.empty()) return soundness.mismatch;
    if (soundness.runs == 0) {
      tally.rejection = soundness.rejection + '\n' + instance.model;
      return {};
    }
    const std::string& wanted = instance.settings.at("determined");
    if (wanted == "always" && !coverage.first_gap.empty()) return "it is not determined: " + coverage.first_gap;
    tally.determined += coverage.first_gap.empty() || wanted == "never" ? 1 : 0;
    if (const std::string fault = fault_in_annotation(instance.model); !fault.empty()) return "annotated: " + fault;
  }
  ++tally.checked;
  tally.rules.merge(rules);
  return {};
}

/// Slims the instance with some of its tensors as outputs.
std::string fault_in_slimming(const RuleInstance& instance, std::mt19937_64& random) {
  const auto model = parse_model(instance.model);
  infer_model(*model);
  Graph& graph = model->graph();
  for (const Node* node : graph.sorted_nodes()) {
    for (Value* value : node->outputs) {
      if (!value || value->type.kind != TypeKind::Tensor || random() % 4 >= (value->uses().empty() ? 3U : 1U)) continue;
      graph.add_output({.name = value->name, .type = {.kind = TypeKind::Tensor, .dtype = value->dtype()}}, value);
    }
  }
  if (graph.outputs().empty()) return {};
  const std::string original = serialize_model(*model);
  const std::vector<Feed> feeds = random_feeds(*model, instance, random);
  const Options options;
  Session session(*model, options);
  slim(session);
  const std::string fault = disagreement(original, serialize_model(*model), feeds, 0);
  return fault.empty() || fault.starts_with("the original does not load") ? "" : fault + '\n' + list_nodes(*model);
}

std::vector<std::filesystem::path> models_in(const std::string& place) {
  if (!std::filesystem::is_directory(place)) return {place};
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(place)) {
    if (entry.path().extension() == ".onnx") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::filesystem::path> chosen_models() { return models_in(setting("MODELS", ONNXSLIM_TESTS "/../models")); }

/// On an empty tensor ONNX Runtime ignores the negative axes of a reduction.
void count_reduced_axes_from_the_front(Node& node) {
  const bool reduces = node.op < Op::Other && info_of(node.op).kind == OpKind::Reduction;
  const auto reduction = reduces ? reduction_of(node) : std::nullopt;
  if (!reduction || reduction->axes.empty()) return;
  if (node.input(1)) node.set_input(1, Inserter(*node.graph).ints(reduction->axes));
  if (node.find<Ints>("axes")) set_attribute(node.attributes, "axes", reduction->axes);
}

/// The usual trials, then those that NAME.feeds lists, or else sizes that images need.
std::vector<Feed> model_feeds(const Model& model, std::filesystem::path path) {
  std::vector<Feed> feeds = trial_feeds(model);
  std::ifstream listed(path.replace_extension(".feeds"));
  for (std::string line; std::getline(listed, line);) feeds.push_back(make_feed(model, line));
  if (listed.is_open()) return feeds;
  for (const auto& [batch, other] : {std::pair(0, 64), {1, 32}, {1, 67}, {2, 96}}) {
    std::string line;
    for (const GraphInput& input : model.graph().inputs) {
      for (size_t axis = 0; input.port.type.shape && axis < input.port.type.shape->size(); ++axis) {
        const int size = axis == 0 ? batch : other;
        line += fmt::format(" {}={} {}:{}={}", (*input.port.type.shape)[axis].name, size, input.port.name, axis, size);
      }
    }
    feeds.push_back(make_feed(model, line));
  }
  return feeds;
}

}  // namespace

TEST_CASE("random instances of every rule agree with ONNX Runtime", "[soundness][rules]") {
  const std::string filter = setting("RULE", "");
  const size_t wanted = std::stoul(setting("INSTANCES", "3"));
  std::set<const Rule*> covered;
  for (const RuleTemplate& family : all_rule_templates()) {
    if (!family.title.contains(filter)) continue;
    std::mt19937_64 random = generator_for(family);
    Tally tally;
    std::string fault;
    // Instances that the runtime rejects do not count.
    for (size_t attempt = 0; fault.empty() && attempt < 10 * wanted + 30; ++attempt) {
      if (tally.checked >= wanted && tally.determined > 0) break;
      const RuleInstance instance = instantiate(family, random);
      try {
        fault = try_instance(instance, random, tally);
      } catch (const std::exception& error) {
        fault = error.what();
      }
      if (!fault.empty()) fault += '\n' + instance.model;
    }
    if (fault.empty() && tally.checked == 0) fault = "no instance runs: " + tally.rejection;
    if (fault.empty() && tally.determined == 0) fault = "no instance is determined";
    INFO(family.title << ": " << fault);
    CHECK(fault.empty());
    covered.merge(tally.rules);
  }
  std::string missing;
  for (const Rule& rule : all_rules()) {
    if (filter.empty() && !covered.contains(&rule)) missing += fmt::format(" {}:{}", rule.domain, rule.type);
  }
  INFO("rules without an instance:" << missing);
  CHECK(missing.empty());
}

TEST_CASE("slimming keeps the results of random control flow and sequences", "[soundness][flow]") {
  for (const RuleTemplate& family : all_rule_templates()) {
    const bool is_flow =
        family.text.contains("() =>") || family.text.contains("body") || family.text.contains("= Sequence");
    if (std::getenv("RULE") ? !family.title.contains(setting("RULE", "")) : !is_flow) continue;
    std::mt19937_64 random = generator_for(family);
    for (size_t count = std::stoul(setting("INSTANCES", "3")); count > 0; --count) {
      const RuleInstance instance = instantiate(family, random);
      if (instance.settings.at("runs") == "no") break;
      const std::string fault = fault_in_slimming(instance, random);
      INFO(family.title << ": " << fault << '\n' << instance.model);
      CHECK(fault.empty());
    }
  }
}

TEST_CASE("what is inferred of whole models agrees with ONNX Runtime", "[soundness][models]") {
  for (const std::filesystem::path& path : chosen_models()) {
    const auto model = read_model(path);
    infer_model(*model);
    const Coverage coverage = coverage_of(*model);
    for_each_node(model->graph(), count_reduced_axes_from_the_front);
    const Soundness soundness = check_soundness(*model, model_feeds(*model, path), 600);
    if (std::getenv("MODELS")) {
      fmt::println("{}: {} runs, {} values, {} typed, {} determined. {}", path.stem().string(), soundness.runs,
                   coverage.values, coverage.typed, coverage.determined, coverage.first_gap);
    }
    INFO(path.string() << ": " << (soundness.runs == 0 ? soundness.rejection : soundness.mismatch));
    CHECK(soundness.runs > 0);
    CHECK(soundness.mismatch.empty());
    CHECK(coverage.typed == coverage.values);
  }
}

TEST_CASE("the time of one inference", "[.][inference-benchmark]") {
  for (const std::filesystem::path& path : chosen_models()) {
    const auto model = read_model(path);
    BENCHMARK(path.stem().string()) {
      model->forget_inference();
      return infer_model(*model);
    };
  }
}

}  // namespace onnxslim::test
