#pragma once

#include <functional>
#include <string_view>

#include "lib/io/tensor_codec.h"
#include "lib/ir/node.h"

// AttributeProto, to and from the wire.
namespace onnxslim::io {

Attribute decode_attribute(std::string_view message, Source& source,
                           const std::function<Graph*(std::string_view)>& decode_graph);

void encode_attribute(wire::Encoder& out, const Attribute& attribute, const DataEncoder& encode_data,
                      const std::function<void(const Graph&)>& encode_graph);

/// What a Constant node with this attribute holds; null if that is sparse or the attribute is wrong.
TensorPtr constant_of(const Attribute& attribute);

}  // namespace onnxslim::io
