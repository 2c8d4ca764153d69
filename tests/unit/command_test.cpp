#include <unistd.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <filesystem>

#include "apps/arguments/names.h"
#include "apps/batch/workers.h"
#include "apps/job.h"
#include "lib/io/model_file.h"
#include "lib/io/text.h"
#include "patterns/pattern.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

// Abs(x) = x, which is false.
Verdict drop_abs(Node& root, Patch& patch) { return patch.replace_root(root.input(0)); }

TEST_CASE("the model check catches a wrong pattern among right ones, names it and writes nothing") {
  const std::string input = std::filesystem::temp_directory_path() / ("wrong-pattern-" + std::to_string(getpid()));
  write_model(*parse_model(with_header(R"(g (float[N, 3] x) => (float[N, 3] y) {
    a = Transpose(x)
    b = Transpose(a)
    c = Sin(b)
    d = Abs(c)
    e = Transpose(d)
    f = Transpose(e)
    y = Cos(f)
    z = Add(y, f)
  })")),
              input);
  const Pattern wrong{.name = "DropAbs", .roots = {Op::Abs}, .match = drop_abs};
  Settings settings{.cut_outputs = {"z"}, .model_check = true};
  CHECK(Job(settings, {.input = input}).run().error.empty());

  settings.options.extra_patterns = {&wrong};
  const ModelReport report = Job(settings, {.input = input, .output = input + ".out"}).run();
  std::filesystem::remove(input);
  CHECK(report.rewrites.size() > 1);
  CHECK(report.faulty_rewrite == "DropAbs");
  CHECK(report.error.contains("output 'z' differs"));
  CHECK(report.error.contains("the rewrite at fault is DropAbs"));
  CHECK_FALSE(std::filesystem::exists(input + ".out"));
}

TEST_CASE("a model that kills its worker costs only itself") {
  const std::vector<Task> tasks = {{"a"}, {"crash"}, {"b"}, {"kill"}, {"\xff"}};
  const auto work = [](const Task& task) {
    std::signal(SIGTERM, SIG_DFL);
    if (task.name == "crash") std::raise(SIGTERM);
    if (task.name == "kill") std::raise(SIGKILL);
    return ModelReport{.name = task.name, .notes = {std::string(1 << 20, 'n')}};  // More than a socket holds.
  };
  for (const unsigned jobs : {1U, 3U}) {
    const Reports reports = run_in_workers(tasks, jobs, work);
    CHECK(std::ranges::equal(reports, tasks, {}, &ModelReport::name, &Task::name));
    CHECK(totals_of(reports).ok == 3);
    CHECK(reports[1].error.contains("crashed"));
    CHECK(reports[3].error.contains("lack of memory"));
    CHECK(reports[4].notes.at(0).size() == 1 << 20);
  }
}

TEST_CASE("each of onnxslim's names stands for rewrites that exist") {
  const Words names = all_rewrite_names();
  for (const Alias& alias : onnxslim_aliases()) {
    for (const std::string_view rewrite : alias.rewrites) {
      INFO(alias.name << " names " << rewrite);
      CHECK(std::ranges::contains(names, rewrite));
    }
  }
}

}  // namespace
}  // namespace onnxslim::test
