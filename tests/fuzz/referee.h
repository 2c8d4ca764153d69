#pragma once

#include <optional>
#include <string>

#include "tests/fuzz/trial.h"

// Tells a wrong result from one that rounding, or a gap in the specification, allows.
namespace onnxslim::fuzz {

/// Nothing if the runtime rejects the feed.
std::optional<Results> try_run(const RuntimeSession& session, const Feed& feed);

/// Which limit of ONNX Runtime makes it reject the serialized `result` with this error, if any does.
std::string_view runtime_limit(const Trial& trial, const std::string& result, const std::string& error);

/// The first output that differs by more than rounding, or nothing.
std::string difference(const Results& expected, const Results& actual);

/// Why the original does not settle what this run should give, or nothing. `actual` is absent if the result failed.
std::string_view why_undecided(const Trial& trial, const Run& run, const Results& expected,
                               const std::optional<Results>& actual);

/// The first entry of the model's value_info that a run disproves, or nothing.
std::string false_annotation(const onnx::ModelProto& model, const Feed& feed);

}  // namespace onnxslim::fuzz
