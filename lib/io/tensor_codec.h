#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lib/io/nesting.h"
#include "lib/io/source.h"
#include "lib/io/wire.h"

// TensorProto, to and from the wire.
namespace onnxslim::io {

struct NamedTensor {
  std::string_view name;
  TensorPtr tensor;
};

/// Throws Error unless a tensor can have these.
void check_dims(const Ints& dims);
/// Checks that the data fits the type and dims. Throws Error.
NamedTensor decode_tensor(std::string_view message, Source& source);

/// Writes the fields that hold, or point to, the data of a tensor that is not of strings.
using DataEncoder = std::function<void(wire::Encoder&, const TensorPtr&)>;

/// As `raw_data`.
void encode_raw(wire::Encoder& out, const TensorPtr& tensor);
/// As `raw_data`, or as the varints that it was read from where those are much shorter.
void encode_compact(wire::Encoder& out, const TensorPtr& tensor);
/// As `float_data` and the like.
void encode_typed(wire::Encoder& out, const TensorPtr& tensor);
void encode_external(wire::Encoder& out, const ExternalData& where);

void encode_tensor(wire::Encoder& out, const TensorPtr& tensor, std::string_view name, const DataEncoder& encode_data);

/// A message that is passed through, with the data of every tensor in it, so that it needs no file.
std::string self_contained(std::string_view message, Message kind, Source& source, int depth = 0);

}  // namespace onnxslim::io
