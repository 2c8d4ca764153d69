#include "apps/arguments/command_line.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <thread>

#include "apps/arguments/names.h"
#include "apps/arguments/words.h"
#include "apps/terminal/log.h"
#include "apps/version.h"
#include "lib/error.h"
#include "lib/ir/op.h"

namespace onnxslim {
namespace {

using Reader = std::function<void(const Words&)>;

// Declares flags under one heading of the help after another.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void heading(const char* text) { app_.option_defaults()->group(text); }
  CLI::Option* toggle(const char* name, bool& target, const char* help) { return app_.add_flag(name, target, help); }

  template <typename T>
  CLI::Option* value(const char* name, const char* placeholder, T& target, const char* help) {
    return app_.add_option(name, target, help)->option_text(placeholder)->take_last();
  }

  CLI::Option* list(const char* name, const std::string& placeholder, const Reader& read, const char* help) {
    const auto call = [name, read](const Words& words) {
      try {
        read(words);
      } catch (const Error& error) {
        throw Error(std::string(name) + ": " + error.what());
      }
      return true;
    };
    CLI::Option* option = app_.add_option(name, call, help)->option_text(placeholder);
    return placeholder.ends_with("...") ? option->expected(1, -1)->allow_extra_args() : option->take_last();
  }

  CLI::Option* list(const char* name, const char* placeholder, Words& target, const char* help,
                    Words (*read)(const Words&) = nullptr) {
    return list(
        name, placeholder, [&target, read](const Words& words) { target.append_range(read ? read(words) : words); },
        help);
  }

 private:
  CLI::App& app_;
};

DType parse_float_dtype(const std::string& text) {
  const std::optional<DType> dtype = parse_dtype(text);
  if (dtype != DType::Float16 && dtype != DType::Float) throw Error("'" + text + "' is neither fp16 nor fp32");
  return *dtype;
}

void add_slimming_flags(Flags& flags, Settings& settings) {
  Options& options = settings.options;
  flags.heading("Slimming");
  flags.toggle("--aggressive", options.aggressive, "Also make rewrites that hide idioms from later tools");
  flags.value("--opset", "N", settings.opset, "Convert to this opset first, and fuse what it offers")
      ->check(CLI::Range(7, kNewestOpset));
  flags.list("--fuse-ops", "OP...", options.fuse_ops, "Introduce these operators too", fusable_operators_named);
  flags.list("--expand-ops", "OP...", options.expand_ops, "Write these operators out", expandable_operators_named);
  flags.list("--keep-nodes", "NAME...", settings.keep_nodes, "Leave these nodes as they are");
  flags.list("--keep-ops", "OP...", options.keep_ops, "Leave nodes of these types as they are", operators_named);
  flags.list("--skip-optimizations", "NAME...", options.skipped, "Do not run these passes", rewrites_named);
  flags.list("--skip-fusion-patterns", "NAME...", options.skipped, "Do not run these patterns", rewrites_named);
  flags.list(
      "--size-threshold", "BYTES", [&](const Words& words) { options.size_threshold = parse_byte_size(words.back()); },
      "Fold all constants up to this size and no others; 'none' for no limit");
  flags.toggle("--freeze-initializers", settings.freeze_initializers, "Make inputs that have a default constants");
  flags.toggle("--distrust-dim-names{false}", options.inference.trust_dim_names, "Never take dims as equal by name");
  flags.toggle("--no-shape-infer{false}", options.inference.use_input_shapes, "Rely on no input's shape");
}

void add_surgery_flags(Flags& flags, Settings& settings) {
  flags.heading("Changing the model");
  flags.list(
      "--input-shapes", "NAME:SHAPE...", [&](const Words& words) { settings.input_shapes = parse_input_shapes(words); },
      "Set inputs' shapes (image:1,3,224,224) or named dims (batch:4)");
  flags.list("--inputs", "NAME[:TYPE]...", settings.cut_inputs, "Start the graph at these values");
  flags.list("--outputs", "NAME[:TYPE]...", settings.cut_outputs, "End the graph at these values");
  CLI::Option* dtype = flags.list(
      "--dtype", "fp16|fp32", [&](const Words& words) { settings.dtype = parse_float_dtype(words.back()); },
      "Convert the model to this type");
  flags.toggle("--keep-io-types", settings.keep_io_types, "With --dtype, leave inputs and outputs")->needs(dtype);
  flags.toggle("--save-as-external-data", settings.save_as_external_data, "Write the weights to OUT.data");
}

void add_check_flags(Flags& flags, Settings& settings) {
  flags.heading("Checking");
  flags.toggle("--model-check", settings.model_check, "Compare both models in ONNX Runtime before writing");
  const auto read_inputs = [&](Words words) {
    settings.check_files = extract_input_files(words);
    settings.check_shapes = parse_input_shapes(words);
  };
  flags.list("--model-check-inputs", "NAME:SHAPE|NAME:FILE.npy...", read_inputs, "Inputs for the check");
  flags.value("--rtol", "X", settings.rtol, "Its relative tolerance (1e-3)");
  flags.value("--atol", "X", settings.atol, "Its absolute tolerance (1e-4)");
  flags.list("--custom-ops", "LIBRARY...", settings.custom_ops, "Custom operators for the check");
  flags.toggle("--fail-if-reducible", settings.fail_if_reducible, "Write nothing; exit 1 if a graph would shrink");
  flags.list("--forbid-ops", "OP...", settings.forbid_ops, "Exit 1 if one of these remains", qualified_operators_named);
}

void add_output_flags(Flags& flags, Settings& settings) {
  flags.heading("Looking");
  CLI::Option* inspect = flags.toggle("--inspect", settings.inspect, "Describe models side by side; write none");
  flags.toggle("--dump-to-disk", settings.dump_to_disk, "With --inspect, write NAME_model_info.csv")->needs(inspect);
  flags.list("--explain", "NAME|OP...", settings.explain, "Say why these nodes stayed");
  flags.value("--list-patterns", "[markdown]", settings.list_patterns, "List all patterns and passes")
      ->expected(0, 1)
      ->default_str("text")
      ->check(CLI::IsMember({"text", "markdown"}));

  flags.heading("Folders");
  flags.value("-j,--jobs", "N", settings.jobs, "Models at a time (one for each core)")->check(CLI::Range(1, 1024));
  flags.toggle("--skip-existing", settings.skip_existing, "Leave out models whose output exists");

  flags.heading("Reports ('-' is standard output)");
  flags.value("--json", "FILE", settings.json, "For programs");
  flags.value("--markdown", "FILE", settings.markdown, "For a pull request or a job summary");
  flags.value("--html", "FILE", settings.html, "One self-contained page");
  CLI::Option* verbose = flags.toggle("--verbose", settings.verbose, "Count each rewrite and time each phase");
  flags.toggle("-q,--quiet", settings.quiet, "Print errors only")->excludes(verbose);
}

std::vector<Flag> flags_of(const CLI::App& app) {
  std::vector<Flag> flags;
  for (const CLI::Option* option : app.get_options()) {
    const int most = option->get_items_expected_max();
    for (const std::string& name : option->get_lnames()) flags.push_back({"--" + name, most > 0, most > 1});
    for (const std::string& name : option->get_snames()) flags.push_back({"-" + name, most > 0, most > 1});
  }
  return flags;
}

}  // namespace

std::optional<Settings> parse_command_line(const Words& arguments) {
  Settings settings{.jobs = std::max(1U, std::thread::hardware_concurrency())};
  CLI::App app("Slims ONNX models: fewer nodes, the same results.", "onnxslim-cpp");
  app.usage(
      "Usage: onnxslim-cpp IN [OUT] [FLAGS]          without OUT, nothing is written\n"
      "       onnxslim-cpp IN_DIR OUT_DIR [FLAGS]    every .onnx file in a tree\n"
      "       onnxslim-cpp --inspect MODEL...");
  app.footer("Exit status: 0, 1 for a failure, 2 for wrong usage.");
  app.get_formatter()->column_width(38);
  app.set_version_flag("-v,--version", std::string(version()), "Print the version and exit");
  Flags flags(app);
  add_slimming_flags(flags, settings);
  add_surgery_flags(flags, settings);
  add_check_flags(flags, settings);
  add_output_flags(flags, settings);

  const SortedWords words = sort_words(arguments, flags_of(app));
  try {
    app.parse(Words(words.flags.rbegin(), words.flags.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what());
  }
  for (const double tolerance : {settings.rtol.value_or(0), settings.atol.value_or(0)}) {
    if (tolerance < 0 || std::isnan(tolerance)) throw Error("--rtol and --atol take a number that is not negative");
  }
  for (const char* flag : {"--model-check-inputs", "--rtol", "--atol", "--custom-ops"}) {
    if (app.count(flag) > 0 && !settings.model_check) log_warning(std::string(flag) + " needs --model-check to act");
  }
  settings.options.opset_was_chosen = settings.opset.has_value();
  if (settings.list_patterns.empty()) assign_paths(words.paths, settings);
  return settings;
}

}  // namespace onnxslim
