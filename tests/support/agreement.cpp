#include "tests/support/agreement.h"

#include <fmt/format.h>
#include <onnx/checker.h>

#include <algorithm>
#include <expected>
#include <functional>
#include <map>
#include <random>

#include "lib/error.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

std::string key_of(const GraphInput& input, size_t axis) {
  const std::string& name = (*input.port.type.shape)[axis].name;
  return name.empty() ? fmt::format("{}:{}", input.port.name, axis) : name;
}

bool is_fixed(const DeclaredDim& dim) { return dim.value.value_or(-1) >= 0; }

std::vector<std::string> dynamic_dims(const Model& model) {
  std::vector<std::string> keys;
  for (const GraphInput& input : model.graph().inputs) {
    for (size_t axis = 0; input.port.type.shape && axis < input.port.type.shape->size(); ++axis) {
      const std::string key = key_of(input, axis);
      if (!is_fixed((*input.port.type.shape)[axis]) && !std::ranges::contains(keys, key)) keys.push_back(key);
    }
  }
  return keys;
}

TensorPtr random_tensor(DType dtype, const Ints& dims, uint64_t seed, std::mt19937_64& random) {
  Tensor strings{.dtype = dtype, .dims = dims};
  std::vector<double> numbers(strings.count());
  for (double& number : numbers) {
    number = is_float(dtype) ? std::normal_distribution<double>()(random) : random() % (dtype == DType::Bool ? 2 : 3);
    if (dtype == DType::String) strings.strings.push_back(fmt::format("{}", number));
  }
  if (dtype == DType::Bool && numbers.size() == 1) numbers[0] = seed % 2;  // So that both branches of an If run.
  return dtype == DType::String ? std::make_shared<const Tensor>(strings) : tensor_from_doubles(dtype, dims, numbers);
}

std::string describe(const Feed& feed) {
  std::string text;
  for (const auto& [name, value] : feed) {
    if (value.tensor) text += fmt::format(" {}{}", name, to_string(to_shape(value.tensor->dims)));
  }
  return text;
}

std::expected<Results, std::string> try_run(const RuntimeSession& session, const Feed& feed) {
  try {
    return results_isolated([&] { return session.run(feed); });
  } catch (const Error& error) {
    return std::unexpected(error.what());
  }
}

std::string difference(const Results& expected, const RuntimeSession& session, const Feed& feed) {
  const auto actual = try_run(session, feed);
  if (!actual) return "it fails: " + actual.error();
  if (actual->size() != expected.size()) return "it has another number of outputs";
  for (size_t index = 0; index < expected.size(); ++index) {
    const TensorPtr& tensor = expected[index].tensor;
    const double tolerance = tensor && bit_width(tensor->dtype) == 16 ? 1e-2 : 1e-4;
    const Comparison comparison = compare(expected[index], (*actual)[index], {tolerance, tolerance});
    if (!comparison.agrees()) return fmt::format("in '{}', {}", session.output_names()[index], comparison.mismatch);
  }
  return {};
}

bool stands_optimization(const std::string& model, const Feed& feed, const Results& expected) {
  try {
    return difference(expected, RuntimeSession::from_bytes(model, {.optimize = true}), feed).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Feed make_feed(const Model& model, const std::string& line, uint64_t seed) {
  std::map<std::string, std::string> given;
  for (const std::string& word : split(line)) given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  std::mt19937_64 random(seed);
  Feed feed;
  for (const GraphInput& input : model.graph().inputs) {
    const auto& [name, type, extra] = input.port;
    if (input.default_value && !given.contains(name)) continue;
    if (type.kind != TypeKind::Tensor) continue;
    Ints dims;
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const DeclaredDim& dim = (*type.shape)[axis];
      dims.push_back(is_fixed(dim) ? *dim.value
                                   : std::stoll(given.try_emplace(key_of(input, axis), "2").first->second));
    }
    TensorPtr tensor = random_tensor(type.dtype, dims, seed, random);
    if (given.contains(name)) {
      std::vector<double> numbers;
      for (const std::string& number : split(given[name], ',')) numbers.push_back(std::stod(number));
      if (std::ssize(numbers) != tensor->count())
        throw Error(fmt::format("'{}' needs {} values", name, tensor->count()));
      tensor = tensor_from_doubles(type.dtype, dims, numbers);
    }
    feed[name] = tensor;
  }
  return feed;
}

std::vector<Feed> trial_feeds(const Model& model) {
  const std::vector<std::string> keys = dynamic_dims(model);
  std::vector<Feed> feeds;
  const auto add = [&](const std::function<size_t(size_t)>& size_of) {
    std::string line;
    for (size_t index = 0; index < keys.size(); ++index) line += fmt::format(" {}={}", keys[index], size_of(index));
    feeds.push_back(make_feed(model, line, feeds.size()));
  };
  add([](size_t index) { return 3 + index; });
  add([](size_t) { return 12; });
  for (size_t small = 0; small < 2 && !keys.empty(); ++small) {
    add([&](size_t) { return small; });
    for (size_t chosen = 0; chosen < keys.size() && keys.size() > 1; ++chosen) {
      add([&](size_t index) { return index == chosen ? small : 4; });
    }
  }
  return feeds;
}

std::string checker_error(const std::string& model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(model)) return "it does not parse";
  try {
    onnx::checker::check_model(proto);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string disagreement(const std::string& original, const std::string& result, const std::vector<Feed>& feeds,
                         size_t least_runs) {
  const std::string invalid = checker_error(result);
  if (!invalid.empty() && checker_error(original).empty()) return "the result fails the checker: " + invalid;
  if (feeds.empty()) return {};
  std::string_view loading = "the original";
  try {
    const auto reference = RuntimeSession::from_bytes(original);
    loading = "the result";
    const auto plain = RuntimeSession::from_bytes(result);
    loading = "the result, optimized,";
    std::optional<RuntimeSession> optimized;
    size_t runs = 0;
    std::string rejection;
    for (const Feed& feed : feeds) {
      const auto expected = try_run(reference, feed);
      if (!expected) {
        rejection = fmt::format("the original fails on{}: {}", describe(feed), expected.error());
        continue;
      }
      ++runs;
      std::string why = difference(*expected, plain, feed);
      if (!why.empty()) return fmt::format("the result differs on{}: {}", describe(feed), why);
      if (!optimized && !stands_optimization(original, feed, *expected)) continue;
      if (!optimized) optimized = RuntimeSession::from_bytes(result, {.optimize = true});
      why = difference(*expected, *optimized, feed);
      if (!why.empty() && stands_optimization(original, feed, *expected)) {
        return fmt::format("the result, optimized, differs on{}: {}", describe(feed), why);
      }
    }
    return runs >= least_runs ? "" : rejection;
  } catch (const Error& error) {
    return fmt::format("{} does not load: {}", loading, error.what());
  }
}

}  // namespace onnxslim::test
