#pragma once

#include "lib/io/plan.h"
#include "lib/io/tensor_codec.h"

// From the IR to the wire.
namespace onnxslim::io {

/// A ModelProto.
wire::Encoder export_model(const Model& model, const Plan& plan, const DataEncoder& encode_data);
/// A NodeProto without name and metadata, whose values are called by Plan::id_name.
wire::Encoder export_node(const Node& node);

}  // namespace onnxslim::io
