#include "apps/batch/tasks.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "apps/arguments/words.h"
#include "lib/error.h"
#include "lib/eval/runtime.h"
#include "lib/io/model_file.h"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool lies_within(const fs::path& inner, const fs::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

// Walks a tree, through links too, but neither in circles nor into OUT_DIR.
class Walk {
 public:
  Walk(fs::path root, fs::path output) : root_(std::move(root)), output_(std::move(output)) { enter({}); }

  std::vector<Task> tasks;

 private:
  void enter(const fs::path& relative) {
    const fs::path real = real_path(root_ / relative);
    if (std::ranges::any_of(open_, [&](const fs::path& open) { return lies_within(open, real); })) return;
    if (!relative.empty() && !output_.empty() && real == real_path(output_)) return;
    std::error_code failure;
    std::vector<fs::path> names;
    for (const auto& entry : fs::directory_iterator(root_ / relative, failure))
      names.push_back(entry.path().filename());
    if (failure) add(relative).error = "cannot list " + (root_ / relative).string() + ": " + failure.message();
    std::ranges::sort(names);
    open_.push_back(real);
    for (const fs::path& name : names) {
      if (is_folder(root_ / relative / name)) {
        enter(relative / name);
      } else if (has_model_extension(name) && !name.string().starts_with("._")) {  // macOS keeps attributes in those.
        add(relative / name);
      }
    }
    open_.pop_back();
  }

  Task& add(const fs::path& relative) {
    return tasks.emplace_back(Task{.name = relative,
                                   .input = root_ / relative,
                                   .output = output_.empty() ? output_ : output_ / relative,
                                   .in_folder = true});
  }

  fs::path root_;
  fs::path output_;
  std::vector<fs::path> open_;
};

std::vector<Task> tasks_in_folder(const std::string& folder, const Settings& settings) {
  std::vector<Task> tasks = Walk(folder, settings.output).tasks;
  if (tasks.empty()) throw Error("there is no .onnx file in " + folder);
  if (!settings.output.empty()) make_folder(settings.output);
  if (settings.inputs.size() == 1) return tasks;
  for (Task& task : tasks) task.name = task.input;
  return tasks;
}

// A model that cannot be read fails by itself later.
Words files_read_by(const Task& task) {
  try {
    const std::string joined = run_isolated([&] {
      return read_model(task.input)->source_files | std::views::join_with('\0') | std::ranges::to<std::string>();
    });
    return joined | std::views::split('\0') | std::ranges::to<Words>();
  } catch (const Error&) {
    return {task.input};
  }
}

// Where OUT_DIR and IN_DIR overlap, one model's output may be another model, or weights that it shares.
void spare_other_models(std::vector<Task>& tasks) {
  const auto replaces_data = [](const Task& task) { return !task.skipped && is_present(task.output + ".data"); };
  const bool data_matters = std::ranges::any_of(tasks, replaces_data);
  std::multimap<fs::path, const Task*> readers;
  for (const Task& task : tasks) {
    for (const std::string& file : data_matters ? files_read_by(task) : Words{task.input}) {
      readers.emplace(real_path(file), &task);
    }
  }
  for (Task& task : tasks) {
    for (const std::string& file : {task.output, task.output + ".data"}) {
      if (task.skipped || !is_present(file)) continue;
      for (auto [reader, end] = readers.equal_range(real_path(file)); reader != end; ++reader) {
        if (reader->second == &task) continue;
        task.error = "writing " + file + " would change " + reader->second->input + "; choose another output folder";
      }
    }
  }
}

// Named after the file, or after the whole path where two files have one name.
void name_node_lists(std::vector<Task>& tasks) {
  std::map<fs::path, int> counts;
  for (const Task& task : tasks) ++counts[fs::path(task.input).filename()];
  for (Task& task : tasks) {
    const fs::path file = fs::path(task.input).filename();
    task.node_list = (counts[file] == 1 ? file.string() : task.name) + "_model_info.csv";
    std::ranges::replace(task.node_list, '/', '_');
  }
}

}  // namespace

std::vector<Task> plan_tasks(const Settings& settings) {
  std::vector<Task> tasks;
  for (const std::string& input : settings.inputs) {
    if (is_folder(input)) {
      tasks.append_range(tasks_in_folder(input, settings));
    } else {
      tasks.push_back({.name = input, .input = input, .output = settings.output});
    }
  }
  for (Task& task : tasks) task.skipped = settings.skip_existing && task.error.empty() && is_present(task.output);
  if (tasks.size() > 1 && !settings.output.empty()) spare_other_models(tasks);
  if (settings.dump_to_disk) name_node_lists(tasks);
  return tasks;
}

ModelReport blank_report(const Task& task) {
  return {.name = task.name,
          .input = task.input,
          .output = task.skipped ? task.output : "",
          .skipped = task.skipped,
          .error = task.error};
}

void make_folder(const std::string& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw Error("cannot make the folder " + path + ": " + failure.message());
}

}  // namespace onnxslim
