#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// A library of custom operators for ONNX Runtime with just one, fuzz.Probe, which shows its inputs to the program.
namespace onnxslim::fuzz {

struct ProbedTensor {
  int element_type = 0;
  std::vector<int64_t> dims;
  std::span<const std::byte> bytes;
};

/// Called whenever a Probe runs, with its attribute `id`.
using ProbeListener = std::function<void(int64_t id, const std::vector<ProbedTensor>& inputs)>;
ProbeListener& probe_listener();

}  // namespace onnxslim::fuzz
