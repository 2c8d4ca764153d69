#include <cstdio>
#include <cstdlib>

#include "apps/arguments/command_line.h"
#include "apps/job.h"
#include "apps/reports/console.h"
#include "apps/terminal/log.h"

int main(int argc, char** argv) {
  using namespace onnxslim;
  start_logging(Verbosity::Normal);
  std::optional<Settings> settings;
  try {
    settings = parse_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    log_error(error.what());
    return 2;
  }
  if (!settings) return 0;
  start_logging(settings->quiet ? Verbosity::Quiet : settings->verbose ? Verbosity::Verbose : Verbosity::Normal);
  Job job(*settings, {settings->inputs.at(0), settings->inputs.at(0), settings->output});
  const Reports reports = {job.run()};
  if (!settings->quiet) print_results(reports, *settings, false);
  std::fflush(stdout);
  log_problems(reports, false);
  std::_Exit(reports.front().failed() ? 1 : 0);
}
