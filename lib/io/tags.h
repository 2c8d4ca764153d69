#pragma once

#include "lib/io/wire.h"

// The fields of onnx.proto that the IR models. All others pass through as they are.
// A list of numbers may be packed or not, so it has two tags.
namespace onnxslim::tag {

using wire::fixed32, wire::fixed64, wire::sized, wire::Tag, wire::varint;

// clang-format off
namespace model {
inline constexpr Tag kIrVersion = varint(1), kGraph = sized(7), kOpset = sized(8), kTraining = sized(20),
                     kFunction = sized(25);
}
namespace opset {
inline constexpr Tag kDomain = sized(1), kVersion = varint(2);
}
namespace function {
inline constexpr Tag kName = sized(1), kInput = sized(4), kOutput = sized(5), kNode = sized(7), kOpset = sized(9),
                     kDomain = sized(10), kDefault = sized(11), kOverload = sized(13);
}
namespace graph {
inline constexpr Tag kNode = sized(1), kName = sized(2), kInitializer = sized(5), kInput = sized(11),
                     kOutput = sized(12), kValueInfo = sized(13), kQuantization = sized(14), kSparseInitializer = sized(15);
}
namespace quantization {
inline constexpr Tag kTensor = sized(1), kParameter = sized(2);
}
namespace node {
inline constexpr Tag kInput = sized(1), kOutput = sized(2), kName = sized(3), kType = sized(4), kAttribute = sized(5),
                     kDomain = sized(7), kOverload = sized(8);
}
namespace attribute {
inline constexpr Tag kName = sized(1), kFloat = fixed32(2), kInt = varint(3), kString = sized(4), kTensor = sized(5),
                     kGraph = sized(6), kFloats = fixed32(7), kPackedFloats = sized(7), kInts = varint(8),
                     kPackedInts = sized(8), kStrings = sized(9), kTensors = sized(10), kGraphs = sized(11),
                     kKind = varint(20), kReference = sized(21), kSparseTensor = sized(22), kSparseTensors = sized(23);
/// The values of kKind.
enum class Kind : uint8_t { Undefined, Float, Int, String, Tensor, Graph, Floats, Ints, Strings, Tensors, Graphs, Other };
}
namespace tensor {
inline constexpr Tag kDims = varint(1), kPackedDims = sized(1), kDType = varint(2), kSegment = sized(3),
                     kFloat = fixed32(4), kFloats = sized(4), kInt32 = varint(5), kInt32s = sized(5),
                     kString = sized(6), kInt64 = varint(7), kInt64s = sized(7), kName = sized(8), kRaw = sized(9),
                     kDouble = fixed64(10), kDoubles = sized(10), kUInt64 = varint(11), kUInt64s = sized(11),
                     kExternal = sized(13), kIsExternal = varint(14);
}
namespace entry {
inline constexpr Tag kKey = sized(1), kValue = sized(2);
}
namespace sparse {
inline constexpr Tag kValues = sized(1), kIndices = sized(2), kDims = varint(3), kPackedDims = sized(3);
}
namespace value_info {
inline constexpr Tag kName = sized(1), kType = sized(2);
}
namespace type {
inline constexpr Tag kTensor = sized(1), kSequence = sized(4), kMap = sized(5), kSparseTensor = sized(8),
                     kOptional = sized(9);
// Within those.
inline constexpr Tag kDType = varint(1), kShape = sized(2), kElement = sized(1), kMapValue = sized(2), kDim = sized(1);
}
namespace dim {
inline constexpr Tag kValue = varint(1), kName = sized(2), kDenotation = sized(3);
}
// clang-format on

}  // namespace onnxslim::tag
