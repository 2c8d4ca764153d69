#pragma once

#include <cstdint>
#include <optional>

#include "lib/io/wire.h"

namespace onnxslim::io {

/// The messages that can hold a tensor at some depth.
enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, SparseTensor, Tensor };

/// Which of them a field of `parent` is.
std::optional<Message> nested_message(Message parent, wire::Tag tag);

/// The depth in subgraphs of a message within `parent`, which is at `depth`. Throws Error past the limit.
int depth_within(Message parent, Message nested, int depth);
void check_subgraph_depth(int depth);

}  // namespace onnxslim::io
