#include "apps/arguments/words.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "lib/error.h"
#include "lib/suggest.h"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

// An abbreviation that onnxslim accepts keeps its meaning, whichever of our own flags start the same.
constexpr auto kOnnxslimFlags = std::to_array<std::string_view>(
    {"--help", "--version", "--verbose", "--input-shapes", "--inputs", "--outputs", "--dtype", "--model-check",
     "--model-check-inputs", "--inspect", "--dump-to-disk", "--skip-optimizations", "--skip-fusion-patterns",
     "--size-threshold", "--no-shape-infer", "--save-as-external-data"});

const Flag& flag_meant_by(std::string typed, const std::vector<Flag>& flags) {
  std::ranges::replace(typed, '_', '-');
  std::vector<const Flag*> matches;
  std::vector<const Flag*> inherited;
  for (const Flag& flag : flags) {
    if (flag.name == typed) return flag;
    if (!flag.name.starts_with(typed)) continue;
    matches.push_back(&flag);
    if (std::ranges::contains(kOnnxslimFlags, flag.name)) inherited.push_back(&flag);
  }
  if (inherited.size() == 1) return *inherited.front();
  if (matches.size() == 1) return *matches.front();

  if (!matches.empty()) {
    std::string names;
    for (const Flag* flag : matches) names += (names.empty() ? "" : ", ") + flag->name;
    throw Error(typed + " is ambiguous: " + names);
  }
  Words names;
  for (const Flag& flag : flags) names.push_back(flag.name);
  throw Error("unknown flag " + typed + suggestion(typed, names));
}

bool looks_like_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && !std::isdigit(static_cast<unsigned char>(word[1]));
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return a == b || fs::equivalent(a, b, ignored);
}

void check_reports(const Words& paths, const Settings& settings) {
  Words taken = paths;
  for (const std::string& report : {settings.json, settings.markdown, settings.html}) {
    if (report.empty()) continue;
    if (has_model_extension(report)) throw Error("the report '" + report + "' has the name of a model");
    if (std::ranges::any_of(taken, [&](const std::string& other) { return is_same_file(report, other); })) {
      throw Error("'" + report + "' is given twice: a report needs a file of its own");
    }
    taken.push_back(report);
  }
}

}  // namespace

bool is_present(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool has_model_extension(const std::string& path) { return lowercase(path).ends_with(".onnx"); }

SortedWords sort_words(const Words& arguments, const std::vector<Flag>& flags) {
  SortedWords sorted;
  const Flag* open = nullptr;
  size_t values = 0;  // That the last flag has taken.
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--") {
      sorted.paths.insert(sorted.paths.end(), word + 1, arguments.end());
      break;
    }
    if (word->size() > 2 && word->starts_with("-j") && word->find_first_not_of("=0123456789", 2) == std::string::npos) {
      sorted.flags.push_back("--jobs=" + word->substr(word->find_last_of("j=") + 1));
      open = nullptr;
      values = 0;
    } else if (looks_like_flag(*word)) {
      const size_t equals = word->find('=');
      open = &flag_meant_by(word->substr(0, equals), flags);
      values = equals == std::string::npos ? 0 : 1;
      sorted.flags.push_back(open->name + (values == 0 ? "" : word->substr(equals)));
    } else if (open && open->takes_value && (values == 0 || (open->takes_list && !has_model_extension(*word)))) {
      sorted.flags.push_back(*word);
      ++values;
    } else {
      sorted.paths.push_back(*word);
      open = nullptr;
    }
  }
  // A last list may have swallowed a folder, or a model with another extension.
  for (size_t count = std::min<size_t>(2, values > 0 ? values - 1 : 0); count > 0 && sorted.paths.empty(); --count) {
    const auto first = sorted.flags.end() - static_cast<ptrdiff_t>(count);
    if (!is_present(*first) || first->ends_with(".npy")) continue;
    sorted.paths.assign(first, sorted.flags.end());
    sorted.flags.erase(first, sorted.flags.end());
  }
  return sorted;
}

void assign_paths(const Words& paths, Settings& settings) {
  check_reports(paths, settings);
  if (paths.empty()) throw Error("name a model: onnxslim-cpp IN [OUT], or see --help");
  if (std::ranges::contains(paths, "")) throw Error("a path is empty");
  settings.inputs = paths;
  if (settings.inspect) return;
  if (settings.fail_if_reducible) {
    // It writes nothing, so it takes many models; but it may also be added to a command that names an OUT.
    if (paths.size() == 2 && !is_present(paths[1])) settings.inputs.pop_back();
    return;
  }
  if (paths.size() > 2) throw Error("'" + paths[2] + "' is one path too many: give IN and OUT, or two folders");
  if (paths.size() == 2) settings.output = paths[1];
  settings.inputs.resize(1);
}

}  // namespace onnxslim
