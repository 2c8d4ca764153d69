#include "patterns/session.h"

#include <algorithm>

namespace onnxslim {

Session::Session(Model& slimmed, const Options& chosen)
    : model(slimmed),
      options(chosen),
      spare_bytes(static_cast<int64_t>((slimmed.original_size / 20) + (uint64_t{32} * 1024))) {}

bool Session::is_enabled(std::string_view rewrite) const {
  return !std::ranges::contains(options.skipped, rewrite) &&
         (options.only.empty() || std::ranges::contains(options.only, rewrite));
}

void Session::record(std::string_view rewrite, int64_t nodes_removed) {
  auto tally = journal.by_rewrite.find(rewrite);
  if (tally == journal.by_rewrite.end()) tally = journal.by_rewrite.emplace(rewrite, Journal::Tally()).first;
  ++tally->second.steps;
  tally->second.nodes_removed += nodes_removed;
  ++journal.steps;
  journal.last_rewrite = rewrite;
}

void Session::warn(std::string message) {
  if (!std::ranges::contains(journal.warnings, message)) journal.warnings.push_back(std::move(message));
}

}  // namespace onnxslim
