#include "lib/io/nesting.h"

#include <array>

#include "lib/io/tags.h"
#include "lib/limits.h"

namespace onnxslim::io {
namespace {

struct Nesting {
  Message parent;
  wire::Tag tag;
  Message nested;
};

constexpr auto kNestings = std::to_array<Nesting>({
    {Message::Model, tag::model::kGraph, Message::Graph},
    {Message::Model, tag::model::kFunction, Message::Function},
    {Message::Function, tag::function::kNode, Message::Node},
    {Message::Function, tag::function::kDefault, Message::Attribute},
    {Message::Graph, tag::graph::kNode, Message::Node},
    {Message::Graph, tag::graph::kInitializer, Message::Tensor},
    {Message::Graph, tag::graph::kSparseInitializer, Message::SparseTensor},
    {Message::Node, tag::node::kAttribute, Message::Attribute},
    {Message::Attribute, tag::attribute::kTensor, Message::Tensor},
    {Message::Attribute, tag::attribute::kTensors, Message::Tensor},
    {Message::Attribute, tag::attribute::kGraph, Message::Graph},
    {Message::Attribute, tag::attribute::kGraphs, Message::Graph},
    {Message::Attribute, tag::attribute::kSparseTensor, Message::SparseTensor},
    {Message::Attribute, tag::attribute::kSparseTensors, Message::SparseTensor},
    {Message::SparseTensor, tag::sparse::kValues, Message::Tensor},
    {Message::SparseTensor, tag::sparse::kIndices, Message::Tensor},
});

}  // namespace

std::optional<Message> nested_message(Message parent, wire::Tag tag) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.parent == parent && nesting.tag == tag) return nesting.nested;
  }
  return std::nullopt;
}

int depth_within(Message parent, Message nested, int depth) {
  if (parent == Message::Attribute && nested == Message::Graph) check_subgraph_depth(++depth);
  return depth;
}

void check_subgraph_depth(int depth) {
  if (depth > kMaxSubgraphDepth) {
    throw Error("subgraphs are nested deeper than the limit of " + std::to_string(kMaxSubgraphDepth));
  }
}

}  // namespace onnxslim::io
