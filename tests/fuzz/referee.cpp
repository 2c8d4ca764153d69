#include "tests/fuzz/referee.h"

#include <fmt/format.h>

#include <cmath>

#include "lib/error.h"
#include "tests/fuzz/jitter.h"
#include "tests/fuzz/schemas.h"

namespace onnxslim::fuzz {
namespace {

constexpr int kJitteredRuns = 40;

Tolerance tolerance_for(const RuntimeValue& value) {
  const TensorPtr& tensor = value.items.empty() ? value.tensor : value.items.front().tensor;
  const double tolerance = tensor && bit_width(tensor->dtype) == 16 ? 1e-2 : 1e-4;
  return {tolerance, tolerance};
}

/// How far each element is from what was expected, or 0 within the tolerance. Nothing if the shapes differ.
std::optional<std::vector<double>> errors(const Results& expected, const Results& actual, bool tolerant) {
  std::vector<double> all;
  if (expected.size() != actual.size()) return std::nullopt;
  for (size_t index = 0; index < expected.size(); ++index) {
    const TensorPtr& wanted = expected[index].tensor;
    const TensorPtr& got = actual[index].tensor;
    if (!wanted || !got) {
      const auto inner = errors(expected[index].items, actual[index].items, tolerant);
      if (!inner) return std::nullopt;
      all.append_range(*inner);
      continue;
    }
    if (wanted->dims != got->dims || wanted->dtype != got->dtype) return std::nullopt;
    if (!is_numeric(wanted->dtype)) continue;
    const double tolerance = tolerant && is_float(wanted->dtype) ? tolerance_for(wanted).relative : 0;
    const std::vector<double> others = got->to_doubles();
    for (size_t at = 0; const double value : wanted->to_doubles()) {
      const double other = others[at++];
      const double error = std::isfinite(value - other) ? std::abs(value - other) : INFINITY;
      const bool same = value == other || (std::isnan(value) && std::isnan(other));
      all.push_back(same || error < tolerance * (1 + std::abs(value)) ? 0 : error);
    }
  }
  return all;
}

/// Whether disturbing the original by rounding errors moves every wrong element about as far.
bool is_within_jitter(const Trial& trial, const Run& run, const Results& expected,
                      const std::optional<Results>& actual) {
  const auto session = RuntimeSession::from_bytes(jittered(trial.model, run).SerializeAsString());
  const Feed feed = run.feed(trial.model.graph());
  auto unexplained = actual ? errors(expected, *actual, true) : std::nullopt;
  if (unexplained && std::ranges::all_of(*unexplained, std::logical_not())) return false;
  for (int attempt = 0; attempt < kJitteredRuns; ++attempt) {
    const auto results = try_run(session, feed);
    const auto moved = results ? errors(expected, *results, false) : std::nullopt;
    if (!moved) return true;
    for (size_t at = 0; unexplained && at < moved->size(); ++at) {
      if (4 * (*moved)[at] >= (*unexplained)[at]) (*unexplained)[at] = 0;
    }
  }
  return unexplained && std::ranges::all_of(*unexplained, std::logical_not());
}

/// Gives each dim name the size that it has here, and fails if it already had another.
bool binds(const onnx::ValueInfoProto& declared, const TensorPtr& tensor, std::map<std::string, int64_t>& sizes) {
  if (!tensor || !declared.type().has_tensor_type()) return true;
  if (dtype_of(declared) != tensor->dtype) return false;
  if (!declared.type().tensor_type().has_shape()) return true;
  return std::ranges::equal(
      declared.type().tensor_type().shape().dim(), tensor->dims, [&](const auto& dim, int64_t size) {
        if (dim.has_dim_value()) return dim.dim_value() == size;
        return dim.dim_param().empty() || sizes.try_emplace(dim.dim_param(), size).first->second == size;
      });
}

}  // namespace

std::optional<Results> try_run(const RuntimeSession& session, const Feed& feed) {
  try {
    return session.run(feed);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string difference(const Results& expected, const Results& actual) {
  for (size_t index = 0; index < expected.size(); ++index) {
    const Comparison comparison = compare(expected[index], actual.at(index), tolerance_for(expected[index]));
    if (!comparison.agrees()) return fmt::format("in output {}, {}", index, comparison.mismatch);
  }
  return {};
}

std::string why_undecided(const Trial& trial, const Run& run, const Results& expected,
                          const std::optional<Results>& actual) {
  try {
    inferred_for(trial.model, run, true);
  } catch (const std::exception& error) {
    return std::string("the specification rejects these sizes: ") + error.what();
  }
  const auto again =
      try_run(RuntimeSession::from_bytes(trial.model.SerializeAsString()), run.feed(trial.model.graph()));
  if (!again || !difference(expected, *again).empty()) return "the original does not repeat its own results";
  try {
    return is_within_jitter(trial, run, expected, actual) ? "rounding or a known fault of the runtime explains it" : "";
  } catch (const Error&) {
    return {};
  }
}

std::string false_annotation(onnx::ModelProto model, const Feed& feed) {
  onnx::GraphProto& graph = *model.mutable_graph();
  const int outputs = graph.output_size();
  const auto declared = graph.value_info();
  graph.clear_value_info();
  for (const auto& value : declared) graph.add_output()->set_name(value.name());
  const auto results = try_run(RuntimeSession::from_bytes(model.SerializeAsString()), feed);
  std::map<std::string, int64_t> sizes;
  for (const auto& input : graph.input()) {
    if (feed.contains(input.name())) binds(input, feed.at(input.name()).tensor, sizes);
  }
  for (int index = 0; results && index < declared.size(); ++index) {
    const TensorPtr& tensor = (*results)[outputs + index].tensor;
    if (binds(declared[index], tensor, sizes)) continue;
    return fmt::format("'{}' is {}", declared[index].name(),
                       to_string(Type::tensor(tensor->dtype, to_shape(tensor->dims))));
  }
  return {};
}

}  // namespace onnxslim::fuzz
