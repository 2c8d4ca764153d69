#include "tests/fuzz/referee.h"

#include <fmt/format.h>

#include <cmath>

#include "lib/error.h"
#include "lib/io/proto.h"
#include "lib/ops/parameters.h"
#include "tests/fuzz/jitter.h"
#include "tests/fuzz/schemas.h"

namespace onnxslim::fuzz {
namespace {

constexpr int kJitteredRuns = 40;
constexpr double kHopeless = 100;  // An element that moves this far may be anything.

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

/// The model with all values of its main graph as outputs.
onnx::ModelProto with_all_outputs(onnx::ModelProto model) {
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.clear_output();
  graph.clear_value_info();
  for (const auto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) graph.add_output()->set_name(name);
    }
  }
  return model;
}

std::map<std::string, TensorPtr> all_tensors(const onnx::ModelProto& model, const Feed& feed) {
  const auto session = RuntimeSession::from_bytes(with_all_outputs(model).SerializeAsString());
  std::map<std::string, TensorPtr> tensors;
  for (size_t index = 0; const RuntimeValue& value : try_run(session, feed).value_or(Results())) {
    const std::string& name = session.output_names()[index++];
    if (value.tensor) tensors[name] = value.tensor;
  }
  return tensors;
}

bool has_flag(const onnx::NodeProto& node, std::string_view name) {
  return std::ranges::any_of(node.attribute(),
                             [&](const auto& attribute) { return attribute.name() == name && attribute.i() != 0; });
}

/// ONNX Runtime's AveragePool has another kernel from opset 19, and the two count a window's padding differently.
bool changes_pooling_kernel(Trial trial) {
  inline_functions(trial.model);
  return trial.target_opset != 0 && (trial.target_opset >= 19) != (opset_of(trial.model) >= 19) &&
         std::ranges::any_of(nodes_in(trial.graph()),
                             [](const auto* node) { return has_flag(*node, "count_include_pad"); });
}

bool has_misfit_part(const onnx::NodeProto& concat, const std::map<std::string, TensorPtr>& tensors) {
  const Ints& joined = tensors.at(concat.output(0))->dims;
  const auto axis = normalized_axis(concat.attribute(0).i(), std::ssize(joined));
  return axis && std::ranges::any_of(concat.input(), [&](const std::string& name) {
           Ints dims = tensors.contains(name) ? tensors.at(name)->dims : joined;
           if (dims.size() == joined.size()) dims[*axis] = joined[*axis];
           return dims != joined;
         });
}

/// Throws if libonnx rejects the run's sizes or, where a tensor is empty, the shapes that the runtime gives.
void check_against_specification(onnx::ModelProto model, const Run& run) {
  inferred_for(model, run, true);
  inline_functions(model);
  onnx::GraphProto& graph = *model.mutable_graph();
  auto tensors = all_tensors(model, run.feed(graph));
  for (const auto& [name, value] : run.feed(graph)) tensors[name] = value.tensor;
  for (const auto& tensor : graph.initializer()) tensors.try_emplace(tensor.name(), from_proto(tensor));
  for (const onnx::NodeProto& node : graph.node()) {
    const auto is_empty = [&](const std::string& name) {
      return tensors.contains(name) && tensors[name]->count() == 0;
    };
    if (node.op_type().contains("Sequence") && std::ranges::any_of(node.input(), is_empty))
      throw std::runtime_error("the runtime joins an empty tensor to any other");
    if (node.op_type() == "Loop" && node.output_size() > node.input_size() - 2 && is_empty(*node.output().rbegin()))
      throw std::runtime_error("the runtime takes the shape of no rows from what the body declares");
    if (node.input().empty() || !tensors.contains(node.input(0)) || !tensors.contains(node.output(0))) continue;
    const Tensor& input = *tensors[node.input(0)];
    const bool sums_products = node.op_type() == "MatMul" || node.op_type().starts_with("Conv");
    if (node.op_type() == "Concat" && has_misfit_part(node, tensors))
      throw std::runtime_error("the runtime joins an empty tensor whose other dims do not fit");
    if (sums_products && input.count() == 0 && tensors[node.output(0)]->count() > 0) {
      throw std::runtime_error("the runtime leaves an empty product unset");
    }
    for (const auto& attribute : node.attribute()) {
      const auto is_missing = [&](int64_t axis) { return !normalized_axis(axis, std::ssize(input.dims)); };
      if (node.op_type().starts_with("Reduce") && std::ranges::any_of(attribute.ints(), is_missing))
        throw std::runtime_error("the runtime reduces an empty tensor along an axis that it lacks");
    }
    if (has_flag(node, "is_causal") && input.dims.end()[-2] == 1)
      throw std::runtime_error("the runtime never masks a single query");
  }
  if (std::ranges::none_of(tensors, [](const auto& entry) { return entry.second->count() == 0; })) return;
  for (const onnx::NodeProto& node : graph.node()) check_node(node, opset_of(model), tensors);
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

bool is_runtime_limit(const Trial& trial, const std::string& error) {
  // Before opset 11 an If must give one shape from both branches, and slimming may let the runtime see that it does
  // not.
  if (opset_of(trial.model) < 11 && error.contains("Op (If) [ShapeInferenceError]")) return true;
  // The runtime's own float16 casts trip over an idle Cast, which only a run without IdleCast leaves.
  const Names& only = trial.options.only;
  if (!only.empty() && !std::ranges::contains(only, "IdleCast") && error.contains("InsertedPrecisionFreeCast"))
    return true;
  // These kernels reject empty tensors.
  if (trial.options.opset_was_chosen && error.contains("AttentionParameters") && error.contains("greater than 0"))
    return true;
  if (trial.target_opset != 0 && error.contains("Size of dimension being split is 0")) return true;
  const bool expands_hardmax = trial.target_opset != 0 || std::ranges::contains(trial.options.expand_ops, "Hardmax");
  if (expands_hardmax && (error.contains("running ArgMax node") || error.contains("Depth is negative"))) return true;
  const bool writes_out =
      !trial.options.expand_ops.empty() || (trial.target_opset != 0 && trial.target_opset < opset_of(trial.model));
  if (writes_out && error.contains("implementation for Where(")) return true;  // In ONNX's own definitions.
  const bool lacks_allowzero = (trial.target_opset != 0 ? trial.target_opset : opset_of(trial.model)) < 14;
  if ((writes_out || trial.target_opset != 0) && lacks_allowzero && error.contains("ReshapeHelper")) return true;
  const auto lacks_kernel = [&](const std::string& op) { return error.contains("implementation for " + op + "("); };
  onnx::ModelProto model = trial.model;
  inline_functions(model);
  return std::ranges::any_of(trial.options.fuse_ops, lacks_kernel) ||
         (trial.target_opset != 0 &&
          std::ranges::any_of(nodes_in(*model.mutable_graph()), lacks_kernel, &onnx::NodeProto::op_type));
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
    check_against_specification(trial.model, run);
  } catch (const Error&) {
    return {};
  } catch (const std::exception& error) {
    return std::string("the original departs from the specification: ") + error.what();
  }
  if (changes_pooling_kernel(trial)) return "the runtime's kernels for the two opsets disagree";
  const auto again =
      try_run(RuntimeSession::from_bytes(trial.model.SerializeAsString()), run.feed(trial.model.graph()));
  if (!again || !difference(expected, *again).empty()) return "the original does not repeat its own results";
  if (run.extreme && actual && differs_only_in_kind_of_infinity(expected, *actual)) return "an input is not finite";
  try {
    return is_within_jitter(trial, run, expected, actual) ? "rounding or a known fault of the runtime explains it" : "";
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
