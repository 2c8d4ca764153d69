#pragma once

#include "apps/reports/report.h"
#include "apps/settings.h"

namespace onnxslim {

/// Prints the tables on standard output. With `overview`, it is a row for each model.
void print_results(const Reports& reports, const Settings& settings, bool overview);

/// Logs the warnings and errors. With `overview`, each names its model.
void log_problems(const Reports& reports, bool overview);

}  // namespace onnxslim
