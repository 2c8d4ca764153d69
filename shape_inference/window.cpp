#include "shape_inference/window.h"

#include <algorithm>

namespace onnxslim {

std::optional<std::vector<WindowAxis>> window_of(const Node& node, const Shape& kernel) {
  const size_t count = kernel.size();
  const Ints strides = node.ints_or("strides", Ints(count, 1));
  const Ints dilations = node.ints_or("dilations", Ints(count, 1));
  const Ints pads = node.ints_or("pads", Ints(2 * count, 0));
  if (strides.size() != count || dilations.size() != count || pads.size() != 2 * count) return std::nullopt;

  const std::string_view mode = node.string_or("auto_pad", "");
  Padding padding = Padding::Explicit;
  if (mode == "VALID") {
    padding = Padding::Valid;
  } else if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    padding = Padding::Same;
  } else if (!mode.empty() && mode != "NOTSET") {
    return std::nullopt;
  }
  // Given both, libonnx follows `pads` and ONNX Runtime `auto_pad`.
  if (padding != Padding::Explicit && pads != Ints(2 * count, 0)) return std::nullopt;

  std::vector<WindowAxis> window;
  for (size_t axis = 0; axis < count; ++axis) {
    if (strides[axis] < 1 || dilations[axis] < 1 || pads[axis] < 0 || pads[count + axis] < 0) return std::nullopt;
    window.push_back({kernel[axis], strides[axis], dilations[axis], pads[axis], pads[count + axis], padding});
  }
  return window;
}

bool libonnx_may_miscount_windows(const Node& node, int opset) {
  if (opset >= 22 || node.int_or("ceil_mode", 0) == 0) return false;
  const auto window = window_of(node, to_shape(node.ints_or("kernel_shape", {})));
  return window && std::ranges::any_of(*window, [](const WindowAxis& axis) {
           return !provably_le(Dim(axis.after) + axis.stride, axis.extent());
         });
}

}  // namespace onnxslim
