#include "passes/check/model_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "lib/error.h"
#include "lib/eval/arrays.h"
#include "lib/io/descriptor.h"
#include "lib/io/model_file.h"
#include "passes/check/feed.h"
#include "passes/check/sizes.h"

namespace onnxslim {
namespace {

constexpr double kHalfTolerance = 1e-2;
constexpr uint64_t kLargestInMemory = 1'500'000'000;

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "onnxslim-cpp-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make " + path_ + ": " + system_reason());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct Outcome {
  Results results;
  std::string error;
};

// The child hands back values, so each outcome travels as one: its results as items, or its error as a string.
RuntimeValue run_packed(const RuntimeSession& session, const Feed& feed) {
  try {
    RuntimeValue packed;
    packed.kind = TypeKind::Sequence;
    packed.items = session.run(feed);
    return packed;
  } catch (const Error& error) {
    return {std::make_shared<const Tensor>(Tensor{.dtype = DType::String, .strings = {error.what()}})};
  }
}

// The feed of each run in turn, given how many have succeeded so far; nothing ends the runs.
using FeedSource = std::function<std::optional<Feed>(size_t index, size_t successes)>;

// Throws Error if the model does not load.
std::vector<Outcome> run_all(Model& model, std::string path, const FeedSource& next, const CheckOptions& options) {
  std::optional<TemporaryFolder> folder;
  if (path.empty() && written_size(model) > kLargestInMemory) {
    path = folder.emplace().path() + "/model.onnx";
    write_model(model, path, {.external_data = true});
  }
  const RuntimeOptions runtime{.threads = 0, .custom_op_libraries = options.custom_op_libraries};
  open_runtime();
  Results packed = results_isolated([&] {
    const RuntimeSession session = path.empty() ? RuntimeSession::from_bytes(serialize_model(model), runtime)
                                                : RuntimeSession::from_file(path, runtime);
    Results all;
    size_t successes = 0;
    while (const std::optional<Feed> feed = next(all.size(), successes)) {
      if (!all.emplace_back(run_packed(session, *feed)).tensor) ++successes;
    }
    return all;
  });
  std::vector<Outcome> outcomes;
  for (RuntimeValue& one : packed) outcomes.push_back({std::move(one.items), one.tensor ? one.tensor->strings[0] : ""});
  return outcomes;
}

// --dtype changes the interface on purpose.
RuntimeValue with_floats_as(RuntimeValue value, const DeclaredType& type) {
  if (!type.element.empty() && value.kind == TypeKind::Sequence && type.kind == TypeKind::Sequence) {
    for (RuntimeValue& item : value.items) item = with_floats_as(item, type.element.front());
  } else if (type.kind == TypeKind::Optional && !type.element.empty()) {
    return with_floats_as(value, type.element.front());
  } else if (value.tensor && is_float(value.tensor->dtype) && is_float(type.dtype)) {
    value.tensor = converted(value.tensor, type.dtype);
  }
  return value;
}

// What is left to compare: the type and the shape, or only the rank if the shape is random too.
RuntimeValue outline_of(RuntimeValue value, Randomness randomness) {
  if (randomness == Randomness::Shape) value.items.clear();
  for (RuntimeValue& item : value.items) item = outline_of(item, randomness);
  if (value.tensor) {
    Tensor blank{.dtype = value.tensor->dtype, .dims = value.tensor->dims};
    if (randomness == Randomness::Shape) std::ranges::fill(blank.dims, 0);
    if (blank.dtype == DType::String) {
      blank.strings.resize(blank.count());
    } else {
      blank = *tensor_from_bytes(blank.dtype, blank.dims, std::vector<std::byte>(blank.byte_size()));
    }
    value.tensor = std::make_shared<const Tensor>(std::move(blank));
  }
  return value;
}

double largest_magnitude(const RuntimeValue& value) {
  double largest = 0;
  for (const RuntimeValue& item : value.items) largest = std::max(largest, largest_magnitude(item));
  if (!value.tensor || !is_float(value.tensor->dtype)) return largest;
  for (const double number : value.tensor->to_doubles()) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

std::string at_sizes(const std::string& sizes) { return sizes.empty() ? "" : " (at " + sizes + ")"; }

}  // namespace

ModelCheck::ModelCheck(Model& original, const std::string& path, CheckOptions options)
    : options_(std::move(options)),
      ports_(original.graph().output_ports),
      randomness_(randomness_of_outputs(original)) {
  const auto is_given = [&](const GraphInput& input) { return !input.default_value; };
  const bool all_given =
      std::cmp_less_equal(std::ranges::count_if(original.graph().inputs, is_given), options_.values.size());

  // Made here, so that a wrong option is not blamed on the model.
  const Trial first = make_trial(original, options_, 0);
  const auto trial = [&](size_t attempt) { return attempt == 0 ? first : make_trial(original, options_, attempt); };
  const auto next = [&](size_t attempt, size_t successes) {
    const size_t attempts = successes == 0 ? kAllAttempts : kAllAttempts - 1;  // The last may take gigabytes.
    const bool goes_on = attempt == 0 || (!all_given && attempt < attempts && successes < kUsualAttempts);
    return goes_on ? std::optional(trial(attempt).feed) : std::nullopt;
  };
  std::vector<Outcome> outcomes;
  try {
    outcomes = run_all(original, path, next, options_);
  } catch (const Error& error) {
    throw Error(
        fmt::format("the original model does not run in ONNX Runtime, so it cannot be checked: {}", error.what()));
  }
  for (size_t attempt = 0; attempt < outcomes.size(); ++attempt) {
    if (!outcomes[attempt].error.empty()) continue;
    Trial accepted = trial(attempt);
    runs_.push_back({std::move(accepted.sizes), std::move(accepted.feed), std::move(outcomes[attempt].results)});
  }
  if (runs_.empty()) {
    throw Error(
        fmt::format("the original model does not run on the inputs tried{}, so give others with "
                    "--model-check-inputs: {}",
                    at_sizes(first.sizes), outcomes.front().error));
  }
}

Tolerance ModelCheck::tolerance_for(const RuntimeValue& expected) const {
  Tolerance usual;
  if (options_.to_half ||
      (expected.tensor && is_float(expected.tensor->dtype) && bit_width(expected.tensor->dtype) == 16)) {
    usual = {kHalfTolerance, std::max(usual.absolute, kHalfTolerance * largest_magnitude(expected))};
  }
  return {options_.rtol.value_or(usual.relative), options_.atol.value_or(usual.absolute)};
}

CheckResult ModelCheck::check(Model& changed) const {
  CheckResult result;
  for (size_t index = 0; index < ports_.size(); ++index) {
    result.outputs.push_back({.name = ports_[index].name, .random = randomness_[index] != Randomness::None});
  }
  std::vector<Feed> feeds;
  for (const Run& run : runs_) {
    result.runs.push_back(run.sizes);
    for (auto& [name, value] : feeds.emplace_back(run.feed)) {
      value = with_floats_as(value, input_named(changed.graph(), name).port.type);
    }
  }
  std::vector<Outcome> outcomes;
  try {
    const auto next = [&](size_t run, size_t) { return run < feeds.size() ? std::optional(feeds[run]) : std::nullopt; };
    outcomes = run_all(changed, "", next, options_);
  } catch (const Error& error) {
    outcomes.push_back({.error = error.what()});
  }

  for (size_t run = 0; run < outcomes.size(); ++run) {
    const std::string where = at_sizes(runs_[run].sizes);
    if (!outcomes[run].error.empty()) {
      return {.runs = result.runs, .failure = fmt::format("the result does not run{}: {}", where, outcomes[run].error)};
    }
    for (size_t index = 0; index < result.outputs.size(); ++index) {
      OutputCheck& output = result.outputs[index];
      const RuntimeValue& expected = runs_[run].results.at(index);
      const RuntimeValue actual = with_floats_as(outcomes[run].results.at(index), ports_[index].type);
      const Comparison comparison =
          output.random ? compare(outline_of(expected, randomness_[index]), outline_of(actual, randomness_[index]))
                        : compare(expected, actual, tolerance_for(expected));
      output.largest_error = std::max(output.largest_error, comparison.largest_error);
      if (comparison.agrees() || !output.mismatch.empty()) continue;
      output.mismatch = comparison.mismatch;
      if (result.failure.empty())
        result.failure = fmt::format("output '{}' differs{}: {}", output.name, where, output.mismatch);
    }
  }
  return result;
}

std::string ModelCheck::find_faulty_rewrite(uint64_t steps, const std::function<Attempt(uint64_t)>& redo) const {
  std::string faulty;
  // The first limit at which the check fails is in [low, high].
  for (uint64_t low = 0, high = steps + 1; low < high;) {
    const uint64_t middle = low + ((high - low) / 2);
    const Attempt attempt = redo(middle);
    if (check(*attempt.model).failure.empty()) {
      low = middle + 1;
    } else {
      high = middle;
      faulty = attempt.journal.last_rewrite;
    }
  }
  return faulty;
}

}  // namespace onnxslim
