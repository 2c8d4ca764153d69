#include <algorithm>
#include <map>

#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include "lib/error.h"
#include "lib/io/proto.h"
#include "shape_inference/inference.h"
#include "shape_inference/outer_symbols.h"
#include "shape_inference/registry.h"
#include "shape_inference/type_algebra.h"

namespace onnxslim {
namespace {

/// One node as libonnx's inference functions want to see it.
class NodeView final : public onnx::InferenceContext {
 public:
  explicit NodeView(const Node& node) : node_(node), proto_(to_proto(node)), outputs_(node.outputs.size()) {
    for (const Value* input : node.inputs()) {
      inputs_.push_back(input ? to_proto(to_declared(input->type, [&](Dim dim) { return name_for(dim); }))
                              : onnx::TypeProto());
      if (input && input->constant && input->constant->count() <= kMaxContents) {
        data_[inputs_.size() - 1] = to_proto(*input->constant);
      }
    }
  }

  const onnx::NodeProto& proto() const { return proto_; }
  Type result(size_t index) const { return from_declared(from_proto(outputs_[index])); }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = std::ranges::find(proto_.attribute(), name, &onnx::AttributeProto::name);
    return found == proto_.attribute().end() ? nullptr : &*found;
  }
  size_t getNumInputs() const override { return inputs_.size(); }
  bool hasInput(size_t index) const override { return node_.input(index) != nullptr; }
  const onnx::TypeProto* getInputType(size_t index) const override {
    return hasInput(index) ? &inputs_[index] : nullptr;
  }
  const onnx::TensorProto* getInputData(size_t index) const override {
    const auto found = data_.find(index);
    return found == data_.end() ? nullptr : &found->second;
  }
  size_t getNumOutputs() const override { return outputs_.size(); }
  bool hasOutput(size_t index) override { return node_.output(index) != nullptr; }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { return nullptr; }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override { return nullptr; }

 private:
  std::string name_for(Dim dim) {
    const auto known = std::ranges::find_if(dims_, [&](const auto& entry) { return entry.second == dim; });
    return known != dims_.end() ? known->first : dims_.emplace("#" + std::to_string(dims_.size()), dim).first->first;
  }

  Type from_declared(const DeclaredType& declared) const {
    Type type{.kind = declared.kind, .dtype = declared.dtype};
    if (!declared.element.empty()) type.element = std::make_shared<const Type>(from_declared(declared.element[0]));
    if (!declared.shape) return type;
    type.shape.emplace();
    for (const DeclaredDim& dim : *declared.shape) {
      const auto named = dims_.find(dim.name);
      const Dim symbolic = named == dims_.end() ? Dim() : named->second;
      type.shape->push_back(dim.value.value_or(-1) >= 0 ? *dim.value : symbolic);
    }
    return type;
  }

  const Node& node_;
  onnx::NodeProto proto_;
  std::vector<onnx::TypeProto> inputs_;
  std::vector<onnx::TypeProto> outputs_;
  std::map<size_t, onnx::TensorProto> data_;
  std::map<std::string, Dim> dims_;
};

/// Looking a schema up registers them all, so every reason not to ask comes first.
const onnx::OpSchema* schema_of(const Node& node, int opset) {
  if (node.op == Op::Other && !node.domain.starts_with("ai.onnx.")) return nullptr;
  if (!node.subgraphs().empty()) return nullptr;
  // libonnx's functions assume that every input has a type.
  const auto is_untyped = [](const Value* input) { return input && input->type.kind == TypeKind::Unknown; };
  if (std::ranges::any_of(node.inputs(), is_untyped)) return nullptr;
  const auto& versions = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto known = versions.find(node.domain);
  if (known == versions.end() || opset > known->second.second) return nullptr;
  return onnx::OpSchemaRegistry::Schema(node.type, opset, node.domain);
}

/// The one local function that the node calls, if its nodes have no subgraphs and mean what they would in the model.
std::optional<onnx::FunctionProto> plain_callee(const Model& model, const Node& node) {
  const auto is_called = [&](const LocalFunction& local) {
    return local.name == node.type && local.domain == node.domain;
  };
  onnx::FunctionProto function;
  if (std::ranges::count_if(model.functions, is_called) != 1) return std::nullopt;
  if (!function.ParseFromString(std::ranges::find_if(model.functions, is_called)->proto)) return std::nullopt;
  for (const onnx::OperatorSetIdProto& import : function.opset_import()) {
    if (model.opset(import.domain()) != import.version()) return std::nullopt;
  }
  const auto has_subgraph = [](const onnx::NodeProto& inner) {
    return std::ranges::any_of(inner.attribute(), [](const onnx::AttributeProto& attribute) {
      return attribute.type() == onnx::AttributeProto::GRAPH || attribute.type() == onnx::AttributeProto::GRAPHS;
    });
  };
  return std::ranges::any_of(function.node(), has_subgraph) ? std::nullopt : std::optional(function);
}

/// A call that was not inlined. Calls within it are in no graph and stay unknown, so recursion ends.
void infer_call(Context& context, const onnx::FunctionProto& function) {
  const Node& call = context.node;
  try {
    const FunctionBody body = from_proto(function, *call.graph, call.inputs(), to_proto(call));
    for (Node* node : body.nodes) infer_node(context.model(), *node);
    const OuterSymbols outer(context.model().dims(), call);
    for (size_t index = 0; index < body.outputs.size(); ++index) {
      context.output(index) = outer.seen_from_outside(body.outputs[index]->type);
    }
  } catch (const Error&) {
    return;  // A function that cannot be read is an unknown operator.
  }
}

}  // namespace

void infer_with_libonnx(Context& context) {
  if (context.node.op == Op::Other && context.node.graph) {
    if (const auto function = plain_callee(context.model(), context.node)) return infer_call(context, *function);
  }
  const onnx::OpSchema* schema = schema_of(context.node, context.opset());
  if (!schema) return;
  try {
    NodeView view(context.node);
    schema->Verify(view.proto());
    if (schema->has_type_and_shape_inference_function()) schema->GetTypeAndShapeInferenceFunction()(view);
    schema->CheckInputOutputType(view);  // Also fills in the types that the schema's constraints fix.
    for (size_t index = 0; index < context.node.outputs.size(); ++index) context.output(index) = view.result(index);
  } catch (const std::exception&) {
    return;  // libonnx also objects to nodes that run, so this proves nothing.
  }
}

}  // namespace onnxslim
