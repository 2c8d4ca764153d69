#pragma once

#include <string>
#include <vector>

#include "apps/reports/report.h"
#include "apps/settings.h"

namespace onnxslim {

/// One model to work on.
struct Task {
  std::string name;
  std::string input;
  std::string output;     // Empty for a dry run.
  std::string node_list;  // The file for --dump-to-disk.
  bool in_folder = false;
  bool skipped = false;
  std::string error;  // Why it must not start.
};

/// A task for each model named, and for each in a folder named, in order of their paths. Makes OUT_DIR. Throws Error.
std::vector<Task> plan_tasks(const Settings& settings);

/// The report of a task that has not run.
ModelReport blank_report(const Task& task);

/// With its parents. Throws Error.
void make_folder(const std::string& path);

}  // namespace onnxslim
