#pragma once

#include <optional>
#include <vector>

#include "lib/ir/node.h"

// The sliding window of a convolution or a pool.
namespace onnxslim {

enum class Padding : uint8_t { Explicit, Valid, Same };

struct WindowAxis {
  Dim kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  Padding padding = Padding::Explicit;

  Dim extent() const { return (kernel - 1) * dilation + 1; }
  /// How far the window can move over an axis of this size.
  Dim travel(Dim size) const { return size + before + after - extent(); }
};

/// One entry for each axis of `kernel`, or nothing if the attributes do not fit it.
std::optional<std::vector<WindowAxis>> window_of(const Node& node, const Shape& kernel);

/// Whether libonnx, which before opset 22 keeps a last window that starts in the padding, may infer another size for
/// this pool than runtimes compute.
bool libonnx_may_miscount_windows(const Node& node, int opset);

}  // namespace onnxslim
