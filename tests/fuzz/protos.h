#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <variant>
#include <vector>

#include "lib/ir/tensor.h"

// The fuzzer edits ONNX's own messages, so that what it makes does not depend on the code under test.
namespace onnxslim::fuzz {

using Names = std::vector<std::string>;
using AttributeValue = std::variant<int64_t, double, std::string, Ints, onnx::TensorProto, onnx::GraphProto>;

/// The import of the default domain.
int opset_of(const onnx::ModelProto& model);

/// The graph, then its subgraphs at every depth.
std::vector<onnx::GraphProto*> graphs_in(onnx::GraphProto& graph);
std::vector<onnx::NodeProto*> nodes_in(onnx::GraphProto& graph);
/// Initializers and the values of Constant nodes and the like.
std::vector<onnx::TensorProto*> tensors_in(onnx::GraphProto& graph);

/// The model with all values of its main graph as outputs.
onnx::ModelProto with_all_outputs(onnx::ModelProto model);

bool is_read(onnx::GraphProto& graph, const std::string& name);
/// A name that nothing in the graph has.
std::string fresh_name(onnx::GraphProto& graph);

onnx::NodeProto& insert_node(onnx::GraphProto& graph, int position, const std::string& op, const Names& inputs,
                             const Names& outputs);
/// Whether the node has an integer attribute of this name that is not 0.
bool has_flag(const onnx::NodeProto& node, std::string_view name);
void set_attribute(onnx::NodeProto& node, const std::string& name, const AttributeValue& value);

onnx::TensorProto make_tensor(DType dtype, const Ints& dims, const std::vector<double>& values);
onnx::TensorProto make_ints(const Ints& dims, const Ints& values);
onnx::TypeProto make_type(DType dtype, const Ints& dims);
DType dtype_of(const onnx::ValueInfoProto& value);
int64_t product(const Ints& dims);

/// Removes the elements of a repeated field for which `unwanted` holds.
template <typename Field, typename Predicate>
void erase_where(Field& field, Predicate unwanted) {
  for (int index = field.size(); index-- > 0;) {
    if (unwanted(field[index])) field.DeleteSubrange(index, 1);
  }
}

}  // namespace onnxslim::fuzz
