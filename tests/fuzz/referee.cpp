#include "tests/fuzz/referee.h"

#include <fmt/format.h>

#include <cmath>

#include "lib/error.h"
#include "lib/io/proto.h"
#include "tests/fuzz/departures.h"
#include "tests/fuzz/jitter.h"
#include "tests/fuzz/schemas.h"

namespace onnxslim::fuzz {
namespace {

constexpr int kJitteredRuns = 40;
constexpr double kHopeless = 100;  // An element that moves this far may be anything.
constexpr std::string_view kRejectsEmpty = "an operator that a flag asked for cannot take an empty tensor";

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

/// Whether each wrong element is NaN or infinite on both sides.
bool differs_only_in_kind_of_infinity(const Results& expected, const Results& actual) {
  const auto levelled = [](Results results) {
    for (RuntimeValue& value : results) {
      if (!value.tensor || !is_float(value.tensor->dtype)) continue;
      std::vector<double> numbers = value.tensor->to_doubles();
      std::ranges::replace_if(numbers, [](double number) { return std::isinf(number); }, NAN);
      value.tensor = tensor_from_doubles(value.tensor->dtype, value.tensor->dims, numbers);
    }
    return results;
  };
  return !difference(expected, actual).empty() && difference(levelled(expected), levelled(actual)).empty();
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
      if (4 * (*moved)[at] >= std::min((*unexplained)[at], kHopeless)) (*unexplained)[at] = 0;
    }
  }
  return unexplained && std::ranges::all_of(*unexplained, std::logical_not());
}

/// Nothing if the runtime cannot do without the model's value_info.
std::map<std::string, TensorPtr> all_tensors(const onnx::ModelProto& model, const Feed& feed) try {
  const auto session = RuntimeSession::from_bytes(with_all_outputs(model).SerializeAsString());
  std::map<std::string, TensorPtr> tensors;
  for (size_t index = 0; const RuntimeValue& value : try_run(session, feed).value_or(Results())) {
    const std::string& name = session.output_names()[index++];
    if (value.tensor) tensors[name] = value.tensor;
  }
  return tensors;
} catch (const Error&) {
  return {};
}

bool some_node_has_flag(onnx::ModelProto model, std::string_view name) {
  inline_functions(model);
  return std::ranges::any_of(nodes_in(*model.mutable_graph()), [&](const auto* node) { return has_flag(*node, name); });
}

/// ONNX Runtime's AveragePool has another kernel from opset 19, and the two count a window's padding differently.
bool changes_pooling_kernel(const Trial& trial) {
  return trial.target_opset != 0 && (trial.target_opset >= 19) != (opset_of(trial.model) >= 19) &&
         some_node_has_flag(trial.model, "count_include_pad");
}

/// Before opset 14 a Reshape cannot be given a size of 0, and operators are written out with Reshapes.
bool reshapes_without_allowzero(const Trial& trial) {
  const int opset = trial.target_opset != 0 ? trial.target_opset : opset_of(trial.model);
  return opset < 14 && (trial.target_opset != 0 || !trial.options.expand_ops.empty());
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

std::string_view runtime_limit(const Trial& trial, const std::string& result, const std::string& error) {
  const int opset = opset_of(trial.model);
  const bool converts = trial.target_opset != 0;
  const Options& options = trial.options;
  if (opset < 11 && error.contains("Op (If) [ShapeInferenceError]"))
    return "the runtime comes to see that an If before opset 11 gives two shapes";
  const bool has_other_shape =
      error.contains("shape verification failed") || error.contains("Mismatch between expected shape");
  if (opset < 22 && has_other_shape && some_node_has_flag(trial.model, "ceil_mode"))
    return "the runtime infers another size for a pool than it computes";
  const auto leaves_out = [&](std::string_view rewrite) {
    return !options.only.empty() && !std::ranges::contains(options.only, rewrite);
  };
  if (leaves_out("IdleCast") && error.contains("InsertedPrecisionFreeCast"))
    return "the runtime trips over an idle Cast to float16, as IdleCast was left out";
  if ((leaves_out("InlineBranch") || !options.keep_ops.empty()) &&
      error.contains("Op (If) [TypeInferenceError] Graph attribute inferencing failed"))
    return "the runtime comes to see that a branch cannot run, which the flags keep";

  const bool expands_hardmax = converts || std::ranges::contains(options.expand_ops, "Hardmax");
  if ((options.opset_was_chosen && error.contains("AttentionParameters") && error.contains("greater than 0")) ||
      (converts && error.contains("Size of dimension being split is 0")) ||
      (expands_hardmax && (error.contains("running ArgMax node") || error.contains("Depth is negative"))) ||
      (reshapes_without_allowzero(trial) && error.contains("ReshapeHelper"))) {
    return kRejectsEmpty;
  }

  const auto lacks_kernel = [&](const std::string& op) {
    return error.contains("implementation for " + op + "(") || error.contains("kernel for " + op + "(");
  };
  const bool writes_out = !options.expand_ops.empty() || (converts && trial.target_opset < opset);
  onnx::ModelProto model = trial.model;
  inline_functions(model);
  // The runtime writes HardSwish and Mish out with these.
  const auto is_runtimes_own = [&](const std::string& op) { return lacks_kernel(op) && !result.contains(op); };
  const bool is_of_original =
      std::ranges::any_of(nodes_in(*model.mutable_graph()), lacks_kernel, &onnx::NodeProto::op_type) ||
      is_runtimes_own("HardSigmoid") || is_runtimes_own("Softplus");
  if (std::ranges::any_of(options.fuse_ops, lacks_kernel) || (converts && is_of_original) ||
      (writes_out && lacks_kernel("Where"))) {  // ONNX's own definitions have it.
    return "the runtime lacks a kernel that a flag asked for";
  }
  return {};
}

std::string difference(const Results& expected, const Results& actual) {
  for (size_t index = 0; index < expected.size(); ++index) {
    const Comparison comparison = compare(expected[index], actual.at(index), tolerance_for(expected[index]));
    if (!comparison.agrees()) return fmt::format("in output {}, {}", index, comparison.mismatch);
  }
  return {};
}

std::string_view why_undecided(const Trial& trial, const Run& run, const Results& expected,
                               const std::optional<Results>& actual) {
  if (changes_pooling_kernel(trial)) return "the runtime's pools for the two opsets disagree";
  const auto is_empty = [](const RuntimeValue& value) { return value.tensor && value.tensor->count() == 0; };
  if (reshapes_without_allowzero(trial) && !trial.options.expand_ops.empty() && std::ranges::any_of(expected, is_empty))
    return kRejectsEmpty;
  if (run.extreme && actual && differs_only_in_kind_of_infinity(expected, *actual))
    return "an input is not finite, and neither result is";
  try {
    if (const std::string_view departure = departure_in(trial.model, run); !departure.empty()) return departure;
    const auto again =
        try_run(RuntimeSession::from_bytes(trial.model.SerializeAsString()), run.feed(trial.model.graph()));
    if (!again || !difference(expected, *again).empty()) return "the original does not repeat its own results";
    return is_within_jitter(trial, run, expected, actual) ? "rounding explains it" : "";
  } catch (const Error&) {
    return {};
  }
}

std::string false_annotation(const onnx::ModelProto& model, const Feed& feed) {
  auto tensors = all_tensors(model, feed);
  std::map<std::string, int64_t> sizes;
  for (const auto& input : model.graph().input()) {
    if (feed.contains(input.name())) binds(input, feed.at(input.name()).tensor, sizes);
  }
  for (const auto& declared : model.graph().value_info()) {
    const TensorPtr& tensor = tensors[declared.name()];
    if (binds(declared, tensor, sizes)) continue;
    return fmt::format("'{}' is {}, not {}", declared.name(), to_string(to_shape(tensor->dims)),
                       to_string(from_proto(declared.type())));
  }
  return {};
}

}  // namespace onnxslim::fuzz
