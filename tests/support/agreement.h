#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/eval/runtime.h"
#include "lib/ir/model.h"

namespace onnxslim::test {

/// Seeded inputs for a line such as "N=2 mask=1,0". Dims that it does not name are 2.
Feed make_feed(const Model& model, const std::string& line, uint64_t seed = 0);
/// Feeds with the dynamic dims at several sizes, 0 and 1 among them. The model need not accept them all.
std::vector<Feed> trial_feeds(const Model& model);

/// What ONNX's checker has against a serialized model, or nothing.
std::string checker_error(const std::string& model);

/// Why the serialized `result` is not the same model as `original`, or nothing: it fails the checker that the original
/// passes, or it gives other results in ONNX Runtime, with or without the runtime's optimizations. Feeds that the
/// original rejects are skipped, but it must accept `least_runs` of them.
std::string disagreement(const std::string& original, const std::string& result, const std::vector<Feed>& feeds,
                         size_t least_runs = 1);

}  // namespace onnxslim::test
