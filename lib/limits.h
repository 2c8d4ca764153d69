#pragma once

#include <cstddef>
#include <cstdint>

// The stated limits of docs/promise.md. Each is far above real use.

namespace onnxslim {

/// Subgraphs within subgraphs. Protobuf itself reads 100 nested messages, and a level takes three.
inline constexpr int kMaxSubgraphDepth = 32;
/// Local functions that call local functions.
inline constexpr int kMaxCallDepth = 100;
/// Nodes, and their bytes, that inlining local functions may make.
inline constexpr uint64_t kMaxInlinedNodes = 1'000'000;
inline constexpr uint64_t kMaxInlinedBytes = uint64_t{1} << 30;
/// Dims of a tensor or of a declared type.
inline constexpr size_t kMaxRank = 64;
/// Operations in one fold that is computed at once, and elements that it holds in memory. A larger one is not made.
inline constexpr int64_t kMaxFoldWork = int64_t{1} << 28;
inline constexpr int64_t kMaxFoldElements = int64_t{1} << 23;

}  // namespace onnxslim
