#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

enum class Outcome : uint8_t {
  Agrees,
  // The trial proves nothing.
  Invalid,
  NotConverted,
  Undecided,
  RuntimeOptimizer,
  // Our faults.
  Fails,
  Malformed,
  Differs,
  WrongShapes,
  NotRepeatable,
  Grows,
};

inline constexpr std::array<std::string_view, 11> kOutcomeNames{
    "agrees",  "invalid",      "not-converted",  "undecided", "runtime-optimizer", "fails", "malformed",
    "differs", "wrong-shapes", "not-repeatable", "grows"};

inline std::string_view name_of(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }
inline bool is_fault(Outcome outcome) { return outcome >= Outcome::Fails; }

struct Verdict {
  Outcome outcome = Outcome::Agrees;
  std::string detail;
  Names fired;
  std::string_view excuse;  // Why it is undecided. A literal, so that it outlives a child process.
};

/// Slims the trial's model and holds the result against the promise. The process may crash or be killed for taking too
/// long; `if_killed` is kept at what that would mean.
Verdict judge(const Trial& trial, volatile Outcome& if_killed);
/// The same in a child process.
Verdict judge_isolated(const Trial& trial);

/// The smallest trial found that has the same outcome.
Trial shrink(Trial trial, Outcome outcome);

}  // namespace onnxslim::fuzz
