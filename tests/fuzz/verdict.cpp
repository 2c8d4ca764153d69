#include "tests/fuzz/verdict.h"

#include <fmt/ranges.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <ranges>

#include "lib/error.h"
#include "lib/io/model_file.h"
#include "passes/convert_opset.h"
#include "passes/pipeline.h"
#include "tests/fuzz/referee.h"
#include "tests/fuzz/shared.h"
#include "tests/support/agreement.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

/// Ends a trial early.
struct Decided : std::exception {
  Decided(Outcome what, std::string why) : outcome(what), detail(std::move(why)) {}
  Decided(const std::string& fault, std::string_view why_not)
      : detail(fmt::format("{}, but {}", fault, why_not)), excuse(why_not) {}
  Outcome outcome = Outcome::Undecided;
  std::string detail;
  std::string_view excuse;
};

void cap_resources() {
  const itimerval cpu_time{.it_value = {.tv_sec = 2}};
  setitimer(ITIMER_PROF, &cpu_time, nullptr);
#ifndef __SANITIZE_ADDRESS__
  const rlimit memory{1 << 30, 1 << 30};
  setrlimit(RLIMIT_DATA, &memory);
#endif
}

bool same_ports(const onnx::GraphProto& before, const onnx::GraphProto& after) {
  const auto same = [](const auto& a, const auto& b) { return a.name() == b.name() && dtype_of(a) == dtype_of(b); };
  return std::ranges::equal(before.input(), after.input(), same) &&
         std::ranges::equal(before.output(), after.output(), same);
}

class Examination {
 public:
  Examination(const Trial& trial, volatile Outcome& if_killed)
      : trial_(trial), if_killed_(if_killed), original_(trial.model.SerializeAsString()) {}

  Names fired;
  const std::string& result() const { return result_; }

  void run() {
    stage(Outcome::Invalid, &Examination::run_original);
    stage(Outcome::Fails, &Examination::slim_original);
    stage(Outcome::Malformed, &Examination::check_form);
    stage(Outcome::Differs, &Examination::run_result);
    stage(Outcome::WrongShapes, &Examination::check_annotations);
    stage(Outcome::NotRepeatable, &Examination::slim_again);
    if (!excuse_.empty()) throw Decided(excused_fault_, excuse_);
    if (trial_.is_thorough) stage(Outcome::RuntimeOptimizer, &Examination::run_optimized);
  }

 private:
  struct Sample {
    const Run& run;
    Feed feed;
    Results expected;
  };

  /// A step returns what is wrong, or nothing. That, an exception or a crash all mean `failure`.
  void stage(Outcome failure, std::string (Examination::*step)()) {
    if_killed_ = failure;
    std::string why;
    try {
      why = (this->*step)();
    } catch (const Decided&) {
      throw;
    } catch (const std::exception& error) {
      why = error.what();
    }
    if (why.empty()) return;
    const std::string_view limit = failure == Outcome::Differs ? runtime_limit(trial_, result_, why) : "";
    throw limit.empty() ? Decided(failure, why) : Decided(why, limit);
  }

  std::string run_original() {
    const auto session = RuntimeSession::from_bytes(original_);
    for (const Run& run : trial_.runs) {
      Feed feed = run.feed(trial_.model.graph());
      auto results = try_run(session, feed);
      // Comparing such a result would pass the cap on memory.
      const auto is_huge = [](const RuntimeValue& value) { return value.tensor && value.tensor->count() > 1 << 22; };
      if (results && std::ranges::none_of(*results, is_huge))
        samples_.push_back({run, std::move(feed), std::move(*results)});
    }
    return samples_.empty() ? "the original accepts no feed" : "";
  }

  std::string slimmed(const std::string& bytes, bool converts) {
    const auto model = read_bytes(bytes);
    Session session(*model, trial_.options);
    try {
      if (converts) convert_opset(session, trial_.target_opset);
    } catch (const Error& error) {
      throw Decided(Outcome::NotConverted, error.what());
    }
    slim(session);
    for (const auto& [name, tally] : session.journal.by_rewrite) {
      if (!std::ranges::contains(fired, name)) fired.push_back(name);
    }
    return serialize_model(*model);
  }

  std::string slim_original() {
    result_ = slimmed(original_, trial_.target_opset != 0);
    return parsed_.ParseFromString(result_) ? "" : "the result does not parse";
  }

  std::string check_form() {
    std::string invalid = test::checker_error(result_);
    if (!invalid.empty() && test::checker_error(original_).empty()) return invalid;
    if (trial_.model.ir_version() >= 4 && !same_ports(trial_.model.graph(), parsed_.graph()))
      return "the interface changed";
    if (trial_.target_opset != 0) return opset_of(parsed_) == trial_.target_opset ? "" : "it has another opset";
    const bool may_grow = trial_.options.size_threshold || !trial_.options.expand_ops.empty();
    if (!may_grow && result_.size() > (original_.size() * 21 / 20) + 32768)
      throw Decided(Outcome::Grows, "by the size rule");
    return opset_of(parsed_) == opset_of(trial_.model) ? "" : "the opset changed";
  }

  /// Whether the model settles what this run should give. If not, the other checks go on, but the trial does not count
  /// as one that agrees.
  bool is_witness(const Trial& trial, const Sample& sample, const std::optional<Results>& actual,
                  const std::string& fault) {
    const Outcome stage = if_killed_;
    if_killed_ = Outcome::Undecided;
    const std::string_view excuse = why_undecided(trial, sample.run, sample.expected, actual);
    if_killed_ = stage;
    if (excuse.empty()) return true;
    excuse_ = excuse;
    excused_fault_ = fault;
    return false;
  }

  RuntimeSession load_result() {
    try {
      return RuntimeSession::from_bytes(result_);
    } catch (const Error& error) {
      const auto is_open = [&](const Sample& sample) {
        return !why_undecided(trial_, sample.run, sample.expected, std::nullopt).empty();
      };
      if (std::ranges::all_of(samples_, is_open))
        throw Decided(error.what(), "the result does not load, and no run of the original is a witness");
      throw;
    }
  }

  std::string run_result() {
    const auto session = load_result();
    const bool gains_attention = std::ranges::contains(fired, "Attention");
    for (const Sample& sample : samples_) {
      // The runtime's kernel divides by the number of heads. It treats NaN otherwise than a Where: see docs/promise.md.
      const bool is_empty = std::ranges::contains(sample.run.sizes | std::views::values, 0);
      const bool gains_one_hot =
          result_.contains("OneHot") && !original_.contains("OneHot");  // It divides by a dim too.
      if_killed_ = (gains_attention || gains_one_hot) && is_empty ? Outcome::Undecided : Outcome::Differs;
      if (gains_attention && sample.run.extreme && original_.contains("Where")) continue;
      std::optional<Results> actual;
      std::string why;
      try {
        actual = session.run(sample.feed);
        why = difference(sample.expected, *actual);
      } catch (const Error& error) {
        why = error.what();
      }
      if (!why.empty() && is_witness(trial_, sample, actual, why)) return why;
    }
    return {};
  }

  std::string check_annotations() {
    if (parsed_.graph().value_info().empty()) return {};
    const Sample& sample = samples_.back();
    const std::string why = false_annotation(parsed_, sample.feed);
    if (why.empty()) return {};
    // The runtime may depart from the specification in either.
    const bool is_disproved =
        is_witness({.model = parsed_}, sample, std::nullopt, why) && is_witness(trial_, sample, std::nullopt, why);
    return is_disproved ? why : "";
  }

  std::string slim_again() {
    if (trial_.is_thorough && slimmed(original_, trial_.target_opset != 0) != result_)
      return "a second run gives other bytes";
    const std::string again = slimmed(result_, false);
    return again == result_ ? "" : "slimming the result changes it to\n" + to_text(again);
  }

  /// The result is right by now, so a difference here is a fault of the runtime's own rewrites.
  std::string run_optimized() {
    const Sample& sample = samples_.front();
    const auto difference_of = [&](const std::string& model) -> std::string {
      try {
        return difference(sample.expected, RuntimeSession::from_bytes(model, {.optimize = true}).run(sample.feed));
      } catch (const Error& error) {
        return error.what();
      }
    };
    const std::string why = difference_of(result_);
    return why.empty() || !difference_of(original_).empty() ? "" : why;
  }

  const Trial& trial_;
  volatile Outcome& if_killed_;
  std::string original_;
  std::vector<Sample> samples_;
  std::string result_;
  onnx::ModelProto parsed_;
  std::string_view excuse_;
  std::string excused_fault_;
};

/// Whether the original leaves one of its runs open, which a result that crashed the runtime could not ask.
bool is_open(const Trial& trial) try {
  const auto excuses = [&] {
    const auto session = RuntimeSession::from_bytes(trial.model.SerializeAsString());
    std::string found;
    for (const Run& run : trial.runs) {
      const auto expected = try_run(session, run.feed(trial.model.graph()));
      if (expected) found += why_undecided(trial, run, *expected, std::nullopt);
    }
    return found;
  };
  return !run_isolated(excuses).empty();
} catch (const Error&) {
  return true;  // The original, or a slight disturbance of it, crashes the runtime too.
}

}  // namespace

Verdict judge(const Trial& trial, volatile Outcome& if_killed) {
  cap_resources();
  Examination examination(trial, if_killed);
  try {
    examination.run();
    return {.fired = examination.fired};
  } catch (const Decided& decided) {
    const bool shows_result = decided.outcome >= Outcome::Undecided && !examination.result().empty();
    return {decided.outcome, decided.detail + (shows_result ? "\nThe result is\n" + to_text(examination.result()) : ""),
            examination.fired, decided.excuse};
  }
}

Verdict judge_isolated(const Trial& trial) {
  static auto& outcome = make_shared_with_children<Outcome>();
  try {
    const std::string answer = run_isolated([&] {
      const Verdict verdict = judge(trial, outcome);
      outcome = verdict.outcome;
      return fmt::format("{}\n{}", fmt::join(verdict.fired, " "), verdict.detail);
    });
    const size_t end = answer.find('\n');
    return {outcome, answer.substr(end + 1), test::split(answer.substr(0, end))};
  } catch (const Error& error) {
    const std::string message = error.what();
    if ((outcome == Outcome::Differs || outcome == Outcome::WrongShapes) && is_open(trial)) return {Outcome::Undecided};
    return {outcome, "killed" + message.substr(std::min(message.size(), message.find(':')))};
  }
}

}  // namespace onnxslim::fuzz
