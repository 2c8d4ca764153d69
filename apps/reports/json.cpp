#include <nlohmann/json.hpp>

#include "apps/reports/documents.h"
#include "apps/version.h"

// The structures' fields are the schema of docs/reports.md, so a field that changes its meaning needs a new version.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& into, const std::optional<T>& value) { into = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<T>& value) {
    if (!from.is_null()) value = from.get<T>();
  }
};

namespace onnxslim {

constexpr int kSchemaVersion = 1;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PortSummary, name, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Statistics, ir_version, opsets, inputs, outputs, operators, nodes, parameters,
                                   overridable_initializers, bytes, multiply_accumulates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Journal::Tally, steps, nodes_removed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutputCheck, name, largest_error, random, mismatch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckResult, runs, outputs, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation::Reason, pattern, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation, node, inputs, outputs, reasons)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelReport, name, input, output, error, warnings, notes, before, after, rewrites,
                                   phases, check, faulty_rewrite, explanations, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Totals, ok, skipped, failed, nodes_before, nodes_after, bytes_before,
                                                  bytes_after)

std::string json_of(const Reports& reports) {
  nlohmann::json document;
  document["schema_version"] = kSchemaVersion;
  document["tool_version"] = version();
  document["totals"] = totals_of(reports);
  for (const ModelReport& report : reports) {
    nlohmann::json& model = document["models"].emplace_back(report);
    model["status"] = report.status();
    if (report.check) model["check"]["passed"] = report.check->failure.empty();
  }
  return document.dump(2, ' ', true, nlohmann::json::error_handler_t::replace) + '\n';
}

// CBOR keeps infinities, and names that are not UTF-8.
std::string pack_report(const ModelReport& report) {
  std::string packed;
  nlohmann::json::to_cbor(report, packed);
  return packed;
}

ModelReport unpack_report(const std::string& packed) { return nlohmann::json::from_cbor(packed).get<ModelReport>(); }

}  // namespace onnxslim
