#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <regex>

#include "lib/io/import.h"
#include "lib/io/model_file.h"
#include "lib/io/text.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "patterns/pattern.h"
#include "tests/support/agreement.h"
#include "tests/support/listing.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

bool is_rewrite(std::string_view name) {
  return std::ranges::contains(all_patterns(), name, &Pattern::name) ||
         std::ranges::contains(all_passes(), name, &Pass::name);
}

std::vector<Feed> feeds_of(const TextCase& tested, const Model& model) {
  if (tested.feeds.empty()) return trial_feeds(model);
  std::vector<Feed> feeds;
  for (const std::string& line : tested.feeds) {
    if (line != " none") feeds.push_back(make_feed(model, line, feeds.size()));
  }
  return feeds;
}

/// Returns what is wrong, or nothing, and leaves the result's listing in `listing`.
std::string fault_of(const TextCase& tested, std::string& listing) {
  for (const std::string& name : tested.rewrites) {
    if (!is_rewrite(name)) return "there is no rewrite named " + name;
  }
  const auto model = parse_model(tested.model);
  const std::vector<Feed> feeds = feeds_of(tested, *model);
  const std::string original = serialize_model(*model);
  Session session(*model, tested.options);
  slim(session);
  listing = list_nodes(*model);

  const Journal& journal = session.journal;
  const bool fired = tested.rewrites.empty() ? journal.steps > 0 : journal.by_rewrite.contains(tested.rewrites.front());
  if (fired && tested.refuses) return "the rewrite fired";
  if (!fired && !tested.refuses && !tested.rewrites.empty()) return "the rewrite did not fire";
  const std::string result = serialize_model(*model);
  std::string why = disagreement(original, result, feeds, std::max<size_t>(tested.feeds.size(), 1));
  if (!why.empty()) return why;

  io::Source source;
  const auto again = io::import_model(result, source);  // Not as text: libonnx cannot print float16.
  Session second(*again, tested.options);
  slim(second);
  return serialize_model(*again) == result ? "" : "slimming again changes it:\n" + print_model(*again);
}

}  // namespace

TEST_CASE("text cases", "[cases]") {
  const char* filter = std::getenv("CASE");
  const std::regex chosen(filter ? filter : "");
  std::vector<TextCase> updated;
  for (TextCase tested : all_cases()) {
    const std::string label = tested.file.substr(tested.file.rfind('/') + 1) + ": " + tested.title;
    if (!std::regex_search(label + ' ' + (tested.rewrites.empty() ? "all" : tested.rewrites.front()), chosen)) continue;
    std::string listing;
    std::string fault;
    try {
      fault = fault_of(tested, listing);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (fault.empty() && !tested.refuses && listing != tested.expected) {
      if (std::getenv("UPDATE_CASES")) {
        tested.expected = listing;
        updated.push_back(tested);
      } else {
        fault = "expected:\n" + tested.expected;
      }
    }
    if (fault.empty()) {
      SUCCEED(label);
    } else {
      FAIL_CHECK(label << '\n' << fault << "\nresult:\n" << listing);
    }
  }
  write_expected(updated);
}

TEST_CASE("every pattern has a case where it fires and one where it refuses", "[coverage]") {
  for (const Pattern& pattern : all_patterns()) {
    for (const bool refuses : {false, true}) {
      INFO(pattern.name << " has no case where it " << (refuses ? "refuses" : "fires"));
      CHECK(std::ranges::any_of(all_cases(), [&](const TextCase& tested) {
        return tested.refuses == refuses && !tested.rewrites.empty() && tested.rewrites.front() == pattern.name;
      }));
    }
  }
}

}  // namespace onnxslim::test
