#include "tests/fuzz/trial.h"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "lib/error.h"
#include "lib/io/model_file.h"
#include "lib/io/proto.h"
#include "lib/io/text.h"

namespace onnxslim::fuzz {
namespace {

std::vector<double> input_values(const Run& run, Random& random, DType dtype, int64_t count) {
  require(count <= 1 << 20);
  std::vector<double> values = random_values(random, dtype, count);
  for (double& value : values) {
    if (is_float(dtype) && run.seed % 2 == 1) value += random.below(1000) / 8191.0;
    if (!run.extreme || dtype == DType::Bool || !random.percent(20)) continue;
    value = is_float(dtype) ? random.one_of<double>({NAN, INFINITY, -INFINITY, 0, 100, -100})
                            : random.one_of({127, 200, 300, -129});
  }
  return values;
}

}  // namespace

Ints Run::dims_of(const onnx::ValueInfoProto& input) const {
  Ints dims;
  for (const auto& dim : input.type().tensor_type().shape().dim()) {
    const auto size = sizes.find(dim.dim_param());
    const int64_t chosen = size == sizes.end() ? 2 : size->second;
    dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : chosen);
  }
  return dims;
}

Feed Run::feed(const onnx::GraphProto& graph) const {
  Feed feed;
  for (const auto& input : graph.input()) {
    Random random(seed + std::hash<std::string>()(input.name()));
    const DType dtype = dtype_of(input);
    const Ints dims = dims_of(input);
    const auto stored = std::ranges::find(graph.initializer(), input.name(), &onnx::TensorProto::name);
    const bool default_fits = stored != graph.initializer().end() && std::ranges::equal(stored->dims(), dims);
    if (default_fits && (seed == 0 || random.percent(50))) continue;
    require(is_numeric(dtype));
    const auto given = values.find(input.name());
    const bool fits = given != values.end() && std::ssize(given->second) == product(dims);
    feed[input.name()] =
        from_proto(make_tensor(dtype, dims, fits ? given->second : input_values(*this, random, dtype, product(dims))));
  }
  return feed;
}

std::vector<double> random_values(Random& random, DType dtype, int64_t count) {
  const int64_t high = is_float(dtype) ? 20 : (dtype == DType::Bool ? 1 : random.one_of({1, 1, 3, 6, 100}));
  const int64_t low = is_float(dtype) || (high > 1 && !is_unsigned(dtype)) ? -high : 0;
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<double>(random.between(low, high)) / (is_float(dtype) ? 8 : 1);
  return values;
}

std::unique_ptr<Model> read_bytes(const std::string& bytes, bool inline_functions) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(memfd_create("model", 0), "w"), std::fclose);
  if (!file || write(fileno(file.get()), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw Error("cannot hold a model in memory");
  }
  return read_model(fmt::format("/proc/self/fd/{}", fileno(file.get())), {.inline_functions = inline_functions});
}

std::string to_text(const Trial& trial) {
  const Options& options = trial.options;
  Names words;
  if (options.aggressive) words.emplace_back("aggressive");
  if (options.opset_was_chosen) words.emplace_back("chosen-opset");
  if (!options.inference.trust_dim_names) words.emplace_back("distrust-dim-names");
  if (!options.inference.use_input_shapes) words.emplace_back("no-shape-infer");
  if (options.size_threshold) words.push_back(fmt::format("size-threshold={}", *options.size_threshold));
  if (options.shuffle_seed) words.push_back(fmt::format("shuffle={}", *options.shuffle_seed));
  if (trial.target_opset != 0) words.push_back(fmt::format("to-opset={}", trial.target_opset));
  for (const auto& op : options.fuse_ops) words.push_back("fuse=" + op);
  for (const auto& op : options.expand_ops) words.push_back("expand=" + op);
  for (const auto& op : options.keep_ops) words.push_back("keep-op=" + op);

  std::string text = fmt::format("rewrite: {}\n", fmt::join(options.only.empty() ? Names{"all"} : options.only, " "));
  if (!words.empty()) text += fmt::format("options: {}\n", fmt::join(words, " "));
  for (const Run& run : trial.runs) {
    text += "feed:";
    for (const auto& [name, size] : run.sizes) text += fmt::format(" {}={}", name.empty() ? "?" : name, size);
    for (const auto& [name, value] : run.feed(trial.model.graph())) {
      const auto numbers = value.tensor->to_doubles();
      if (!numbers.empty() && numbers.size() <= 8) text += fmt::format(" {}={}", name, fmt::join(numbers, ","));
    }
    text += "\n";
  }
  return text + to_text(trial.model.SerializeAsString());
}

std::string to_text(const std::string& serialized_model) {
  try {
    return print_model(*read_bytes(serialized_model, false));
  } catch (const Error& error) {
    return fmt::format("unreadable: {}\n", error.what());
  }
}

}  // namespace onnxslim::fuzz
