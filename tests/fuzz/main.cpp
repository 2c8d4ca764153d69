// fuzz-rewrites [GRAPHS [FIRST_SEED [OUTCOME]]]: slims random graphs until GRAPHS of them were compared with their
// results, and prints each fault as a small text case. Trials with the named OUTCOME are printed too.

#include <fmt/ranges.h>

#include <chrono>
#include <cstdio>

#include "lib/error.h"
#include "tests/fuzz/shared.h"
#include "tests/fuzz/verdict.h"

namespace onnxslim::fuzz {
namespace {

constexpr int kMostReports = 40;
constexpr int kTrialsPerProcess = 500;

struct Progress {
  uint64_t seed = 0;  // Of the trial in hand.
  Outcome if_killed = Outcome::Invalid;
  std::array<int64_t, kOutcomeNames.size()> outcomes{};
  std::array<int64_t, 1024> fired{};  // By position in rewrite_names(), in the trials that agree.
  std::array<std::pair<std::string_view, int64_t>, 64> excuses{};

  int64_t compared() const { return outcomes.front(); }

  void count(const Verdict& verdict) {
    ++seed;
    ++outcomes.at(static_cast<size_t>(verdict.outcome));
    if (verdict.outcome == Outcome::Undecided) {
      const std::string_view excuse =
          verdict.excuse.empty() ? "the runtime crashes, or is not repeatable" : verdict.excuse;
      auto& entry =
          *std::ranges::find_if(excuses, [&](const auto& met) { return met.second == 0 || met.first == excuse; });
      entry = {excuse, entry.second + 1};
    }
    for (size_t index = 0; verdict.outcome == Outcome::Agrees && index < rewrite_names().size(); ++index) {
      if (std::ranges::contains(verdict.fired, rewrite_names()[index])) ++fired.at(index);
    }
  }
};

std::optional<Trial> trial_for(uint64_t seed) {
  try {
    return make_trial(seed);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

class Campaign {
 public:
  Campaign(int64_t graphs, uint64_t first_seed, std::string shown) : graphs_(graphs), shown_(std::move(shown)) {
    progress_.seed = first_seed;
  }

  bool run() {
    while (progress_.compared() < graphs_ && reports_ < kMostReports) {
      try {
        if (run_isolated([&] { return run_batch(); }).empty()) continue;
      } catch (const Error&) {
        if (!is_reported(progress_.if_killed)) {
          progress_.count({progress_.if_killed});
          continue;
        }
      }
      report();
    }
    return reports_ == 0;
  }

  void summarize(double seconds) const {
    for (size_t index = 0; index < kOutcomeNames.size(); ++index) {
      if (progress_.outcomes[index] > 0) fmt::println("{:>9} {}", progress_.outcomes[index], kOutcomeNames[index]);
    }
    for (const auto& [excuse, count] : progress_.excuses) {
      if (count > 0) fmt::println("{:>9} undecided as {}", count, excuse);
    }
    Names idle;
    for (size_t index = 0; index < rewrite_names().size(); ++index) {
      if (progress_.fired[index] == 0) idle.push_back(rewrite_names()[index]);
    }
    fmt::println("{} of {} rewrites fired{}{}", rewrite_names().size() - idle.size(), rewrite_names().size(),
                 idle.empty() ? "" : "; never: ", fmt::join(idle, " "));
    fmt::println("{:.0f} seconds; the next seed is {}", seconds, progress_.seed);
  }

 private:
  bool is_reported(Outcome outcome) const { return is_fault(outcome) || name_of(outcome) == shown_; }

  /// Returns some text if it stopped at a trial to report.
  std::string run_batch() {
    for (int trials = 0; trials < kTrialsPerProcess && progress_.compared() < graphs_; ++trials) {
      progress_.if_killed = Outcome::Invalid;
      const auto trial = trial_for(progress_.seed);
      const Verdict verdict = trial ? judge(*trial, progress_.if_killed) : Verdict{Outcome::Invalid};
      if (is_reported(verdict.outcome)) return "stopped";
      progress_.count(verdict);
    }
    return {};
  }

  /// Judges the trial again in a fresh process, as the runtime may have damaged the batch's memory in an earlier one.
  void report() {
    const uint64_t seed = progress_.seed;
    const auto trial = trial_for(seed);
    const Outcome outcome = trial ? judge_isolated(*trial).outcome : Outcome::Invalid;
    progress_.count({outcome == Outcome::Agrees ? Outcome::Undecided : outcome});
    if (!trial || !is_reported(outcome)) return;
    ++reports_;
    const Trial small = shrink(*trial, outcome);
    fmt::println("== {}, from seed {}\n{}--\n{}\n", name_of(outcome), seed, to_text(small),
                 judge_isolated(small).detail);
    std::fflush(stdout);
  }

  Progress& progress_ = make_shared_with_children<Progress>();
  int64_t graphs_;
  std::string shown_;
  int reports_ = 0;
};

}  // namespace
}  // namespace onnxslim::fuzz

int main(int argc, char** argv) try {
  using namespace onnxslim::fuzz;
  const auto start = std::chrono::steady_clock::now();
  Campaign campaign(argc > 1 ? std::stoll(argv[1]) : 2000, argc > 2 ? std::stoull(argv[2]) : 0,
                    argc > 3 ? argv[3] : "");
  onnxslim::open_runtime();
  seed_cases();
  trial_for(0);  // Loads libonnx's schemas once, for all children.
  const bool passed = campaign.run();
  campaign.summarize(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputs("\nusage: fuzz-rewrites [GRAPHS [FIRST_SEED [OUTCOME]]]\n", stderr);
  return 1;
}
