#include <onnx/defs/parser.h>

#include "lib/eval/equality.h"
#include "passes/passes.h"
#include "patterns/pattern.h"
#include "tests/fuzz/mutations.h"
#include "tests/fuzz/schemas.h"
#include "tests/fuzz/sketch.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

Run parse_run(const std::string& line, const onnx::GraphProto& graph) {
  Run run;
  for (const std::string& word : test::split(line)) {
    const Names sides = test::split(word, '=');
    if (sides.size() != 2) continue;
    if (std::ranges::contains(graph.input(), sides[0], &onnx::ValueInfoProto::name)) {
      for (const std::string& number : test::split(sides[1], ',')) run.values[sides[0]].push_back(std::stod(number));
    } else {
      run.sizes[sides[0].contains(':') ? "" : sides[0]] = std::stoll(sides[1]);
    }
  }
  return run;
}

/// Mutation would leave these stale, and the runtime acts on them.
void drop_inner_shapes(onnx::GraphProto& main) {
  for (auto* graph : graphs_in(main)) {
    graph->clear_value_info();
    if (graph == &main) continue;
    for (auto& output : *graph->mutable_output()) output.clear_type();
  }
}

std::vector<Trial> load_cases() {
  std::vector<Trial> trials;
  for (const test::TextCase& source : test::all_cases()) {
    Trial trial{.options = source.options, .origin = std::hash<std::string>()(source.model + source.title)};
    if (!onnx::OnnxParser::Parse(trial.model, source.model.c_str()).IsOK()) continue;
    if (std::ranges::contains(source.feeds, " none")) continue;
    drop_inner_shapes(trial.graph());
    if (!source.feeds.empty()) trial.runs.clear();
    for (const std::string& line : source.feeds) trial.runs.push_back(parse_run(line, trial.graph()));
    trials.push_back(std::move(trial));
  }
  return trials;
}

/// Keeps the edit only if libonnx accepts the outcome.
void try_edit(Trial& trial, Random& random, Mutation edit) {
  Trial edited = trial;
  try {
    edit(edited, random);
    inferred_for(edited.model, edited.runs.front(), true);
    trial = std::move(edited);
  } catch (const std::exception&) {
    return;
  }
}

void mutate(Trial& trial, Random& random, int edits) {
  static const std::vector kKinds{value_mutations(), wiring_mutations()};
  for (; edits > 0; --edits) try_edit(trial, random, random.pick(random.pick(kKinds)));
}

void extend(Trial& trial, Random& random) {
  Sketch sketch(trial, random);
  sketch.grow(random.between(1, 3));
  sketch.finish();
}

Trial from_case(Random& random) {
  // The case that ranks first for this draw, so that adding a case changes few of the seeds' trials.
  const auto draw = static_cast<size_t>(random.between(0, int64_t{1} << 60));
  Trial trial = *std::ranges::min_element(
      seed_cases(), {}, [&](const Trial& candidate) { return mix_hash(mix_hash(draw, candidate.origin), draw); });
  std::swap(trial.runs.front(), random.pick(trial.runs));
  const int64_t usual = random.one_of({12, 12, 4, 3});
  for (const auto& input : trial.graph().input()) {
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      if (!dim.has_dim_value()) trial.runs.front().sizes.try_emplace(dim.dim_param(), usual);
    }
  }
  if (random.percent(60)) trial.options.only.clear();
  mutate(trial, random, random.between(1, 5));
  if (random.percent(25)) try_edit(trial, random, extend);
  return trial;
}

Trial from_nothing(Random& random) {
  Trial trial;
  trial.graph().set_name("g");
  set_opset(trial.model, random.between(random.one_of({kOldestOpset, 11, 13}), kNewestOpset));
  Sketch sketch(trial, random);
  Ints dims(random.one_of({0, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5}));
  for (int64_t& size : dims) size = random.one_of<int64_t>({1, 1, 2, 2, 3, 4, 4, 6, kSizeOfN, kSizeOfN, kSizeOfM});
  sketch.input(random_dtype(random), dims);
  sketch.grow(random.between(2, random.one_of({4, 8, 14})));
  sketch.finish();
  mutate(trial, random, random.one_of({0, 0, 1, 2}));
  return trial;
}

void choose_options(Trial& trial, Random& random) {
  Options& options = trial.options;
  options.aggressive |= random.percent(35);
  if (random.percent(8)) options.inference.trust_dim_names = false;
  if (random.percent(3)) options.inference.use_input_shapes = false;
  if (random.percent(4)) options.size_threshold = random.one_of({0, 16, 1 << 20});
  if (random.percent(35)) options.shuffle_seed = random.below(1000);
  if (random.percent(12)) {
    trial.target_opset = random.between(random.percent(70) ? opset_of(trial.model) : kOldestOpset, kNewestOpset);
    options.opset_was_chosen = true;
  }
  const auto nodes = nodes_in(trial.graph());
  if (random.percent(3)) options.keep_ops.push_back(random.pick(nodes)->op_type());
  if (random.percent(8)) options.expand_ops.push_back(random.pick(nodes)->op_type());
  for (const Pattern& pattern : all_patterns()) {
    if (pattern.gate == Gate::OnRequest && random.percent(10))
      options.fuse_ops.emplace_back(info_of(pattern.fuses).name);
  }
  // Leaving some rewrites out shows the others graphs that they would not otherwise see.
  if (options.only.empty() && random.percent(15)) {
    std::ranges::copy_if(rewrite_names(), std::back_inserter(options.only),
                         [&](const auto&) { return random.percent(60); });
  }
}

void add_runs(Trial& trial, Random& random) {
  const Run first = trial.runs.front();
  for (int more = first.sizes.empty() ? 2 : 5; more > 0; --more) {
    Run run = first;
    run.seed = random.between(1, 1 << 30);
    run.extreme = random.percent(15);
    if (random.percent(30)) run.values.clear();
    for (auto& [name, size] : run.sizes) {
      if (random.percent(60)) size = random.one_of<int64_t>({0, 0, 1, 1, 1, 2, 3, 4, size + 1, 2 * size});
    }
    trial.runs.push_back(std::move(run));
  }
}

}  // namespace

const std::vector<Trial>& seed_cases() {
  static const std::vector<Trial> kCases = load_cases();
  return kCases;
}

const Names& rewrite_names() {
  static const Names kNames = [] {
    Names names;
    for (const Pattern& pattern : all_patterns()) names.emplace_back(pattern.name);
    for (const Pass& pass : all_passes()) names.emplace_back(pass.name);
    return names;
  }();
  return kNames;
}

Trial make_trial(uint64_t seed) {
  Random random(seed);
  Trial trial = random.percent(50) ? from_case(random) : from_nothing(random);
  choose_options(trial, random);
  if (random.percent(8)) {
    try_edit(trial, random, wrap_in_branches);
    mutate(trial, random, random.below(3));
  }
  if (random.percent(4)) try_edit(trial, random, wrap_in_function);
  declare_outputs(trial);
  add_runs(trial, random);
  trial.is_thorough = random.percent(15);
  return trial;
}

}  // namespace onnxslim::fuzz
