#pragma once

#include <string_view>

#include "lib/io/wire.h"
#include "lib/ir/graph.h"

// TypeProto and ValueInfoProto, to and from the wire.
namespace onnxslim::io {

DeclaredType decode_type(std::string_view message, int depth = 0);
Port decode_port(std::string_view message);

void encode_type(wire::Encoder& out, const DeclaredType& type);
void encode_value_info(wire::Encoder& out, wire::Tag tag, std::string_view name, const DeclaredType& type,
                       std::string_view extra = {});

/// The type of a tensor with these dims.
DeclaredType static_type(DType dtype, const Ints& dims);

}  // namespace onnxslim::io
