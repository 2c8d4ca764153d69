#pragma once

#include <functional>
#include <vector>

#include "apps/batch/tasks.h"

namespace onnxslim {

/// Does the tasks in up to `jobs` processes, so that a crash costs one model. Returns a report for each, in order.
Reports run_in_workers(const std::vector<Task>& tasks, unsigned jobs,
                       const std::function<ModelReport(const Task&)>& work);

}  // namespace onnxslim
