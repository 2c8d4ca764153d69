#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <list>

#include "apps/arguments/command_line.h"
#include "apps/batch/workers.h"
#include "apps/job.h"
#include "apps/reports/catalog.h"
#include "apps/reports/console.h"
#include "apps/reports/documents.h"
#include "apps/terminal/log.h"
#include "lib/error.h"
#include "lib/io/atomic_file.h"

namespace onnxslim {
namespace {

constexpr int kWrongUsage = 2;

bool is_standard_output(const std::string& path) {
  struct stat named{};
  struct stat output{};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 && named.st_dev == output.st_dev &&
         named.st_ino == output.st_ino;
}

// Opened before the work, so that a path that cannot be written costs nothing.
class ReportFile {
 public:
  using Render = std::string (*)(const Reports&);

  ReportFile(const std::string& path, Render render) : render_(render) {
    if (path != "-" && !is_standard_output(path)) file_.emplace(through_links(path));
  }

  bool takes_standard_output() const { return !file_; }

  void write(const Reports& reports) {
    const std::string text = render_(reports);
    if (!file_) return static_cast<void>(std::fputs(text.c_str(), stdout));
    file_->write(0, text);
    file_->commit();
  }

 private:
  Render render_;
  std::optional<AtomicFile> file_;
};

Reports run_tasks(const std::vector<Task>& tasks, const Settings& settings) {
  if (tasks.size() > 1) {
    const Progress progress(true);
    return run_in_workers(tasks, settings.jobs, [&](const Task& task) { return Job(settings, task).run(); });
  }
  const Progress progress(settings.verbose);
  static Job job(settings, tasks.front());  // Never destroyed: freeing a large graph takes longer than leaving it.
  return {job.run()};
}

bool run(const Settings& settings) {
  const std::vector<Task> tasks = plan_tasks(settings);
  std::list<ReportFile> files;
  if (!settings.json.empty()) files.emplace_back(settings.json, json_of);
  if (!settings.markdown.empty()) files.emplace_back(settings.markdown, markdown_of);
  if (!settings.html.empty()) files.emplace_back(settings.html, html_of);
  const bool has_tables = !settings.quiet && !is_standard_output(settings.output) &&
                          std::ranges::none_of(files, &ReportFile::takes_standard_output);

  const Reports reports = run_tasks(tasks, settings);
  const bool overview = std::ranges::any_of(tasks, &Task::in_folder) || (tasks.size() > 1 && !settings.inspect);
  if (has_tables) print_results(reports, settings, overview);
  std::fflush(stdout);
  log_problems(reports, overview || tasks.size() > 1);
  for (ReportFile& file : files) file.write(reports);
  return totals_of(reports).failed == 0;
}

int exit_status(int argc, char** argv) {
  start_logging(Verbosity::Normal);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
  int status_of_error = kWrongUsage;
  try {
    const std::optional<Settings> settings = parse_command_line({argv + 1, argv + argc});
    status_of_error = EXIT_FAILURE;
    bool succeeded = true;
    if (settings && !settings->list_patterns.empty()) {
      print_catalog(settings->list_patterns == "markdown");
    } else if (settings) {
      if (settings->quiet || settings->verbose) start_logging(settings->quiet ? Verbosity::Quiet : Verbosity::Verbose);
      succeeded = run(*settings);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw Error("cannot write to standard output");
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    log_error(error.what());
    return status_of_error;
  }
}

}  // namespace
}  // namespace onnxslim

int main(int argc, char** argv) { std::_Exit(onnxslim::exit_status(argc, argv)); }
