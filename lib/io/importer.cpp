#include "lib/io/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/io/attribute_codec.h"
#include "lib/io/tags.h"
#include "lib/io/type_codec.h"
#include "lib/io/well_formed.h"
#include "lib/limits.h"

namespace onnxslim::io {
namespace {

/// An error that already says where it is.
class PlacedError : public Error {
 public:
  using Error::Error;
};

/// Puts the innermost place in front of the message of an error in `work`.
template <typename Work, typename Place>
auto at_place(Work work, Place place) {
  try {
    return work();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    throw PlacedError(place() + ": " + error.what());
  }
}

auto named(std::string_view what, std::string_view message, wire::Tag name) {
  return [=] { return fmt::format("{} '{}'", what, wire::find(message, name).bytes); };
}

std::string describe_node(std::string_view message) {
  Value output;
  Node node;
  output.name = wire::find(message, tag::node::kOutput).bytes;
  node.outputs = {&output};
  node.type = wire::find(message, tag::node::kType).bytes;
  node.name = wire::find(message, tag::node::kName).bytes;
  return node.describe();
}

void make_constant(Value& value, TensorPtr tensor) {
  value.type = Type::tensor(tensor->dtype, to_shape(tensor->dims));
  value.constant = std::move(tensor);
}

/// The attribute itself, or that of the call which it refers to. One that the call leaves out has no scope.
Argument resolve(std::string_view attribute, const Scope& scope) {
  const std::string_view reference = wire::find(attribute, tag::attribute::kReference).bytes;
  if (reference.empty()) return {.attribute = attribute, .scope = &scope};
  if (scope.call == nullptr) throw Error(fmt::format("it refers to the attribute '{}' outside a function", reference));
  const auto found = std::ranges::find(scope.call->arguments, reference, &Argument::name);
  return found == scope.call->arguments.end() ? Argument{} : *found;
}

}  // namespace

Value* Scope::define(std::string_view name) {
  const auto [value, is_new] = values.insert(name);
  if (!is_new) throw Error(fmt::format("the value '{}' is defined twice", name));
  const auto result = results.extract(name);
  return value = result ? result.mapped() : &graph.model->new_value(graph, std::string(name));
}

Value* const* Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope; scope = scope->outer) {
    if (Value* const* value = scope->values.find(name)) return value;
  }
  return nullptr;
}

void Importer::stage(const Graph& graph, std::vector<Node*>& nodes) {
  staged_graph_ = &graph;
  staged_nodes_ = &nodes;
}

void Importer::import_graph(std::string_view message, Graph& graph, const Scope* outer) {
  std::vector<std::string_view> nodes, initializers, sparse_initializers, inputs, outputs;
  for (const wire::Field& field : wire::Fields(message)) {
    // clang-format off
    switch (field.tag) {
      case tag::graph::kNode: nodes.push_back(field.bytes); break;
      case tag::graph::kName: graph.name = field.bytes; break;
      case tag::graph::kInitializer: initializers.push_back(field.bytes); break;
      case tag::graph::kSparseInitializer: sparse_initializers.push_back(field.bytes); break;
      case tag::graph::kInput: inputs.push_back(field.bytes); break;
      case tag::graph::kOutput: outputs.push_back(field.bytes); break;
      case tag::graph::kValueInfo: break;
      default: graph.extra += field.whole;
    }
    // clang-format on
  }
  Scope scope{.graph = graph, .outer = outer, .call = outer ? outer->call : nullptr};
  scope.values.reserve(nodes.size() + initializers.size() + inputs.size());
  import_inputs(inputs, initializers, scope);
  for (const std::string_view sparse : sparse_initializers) import_sparse(sparse, scope);
  import_nodes(nodes, scope);
  for (const std::string_view output : outputs) {
    Port port = at_place([&] { return decode_port(output); }, named("output", output, tag::value_info::kName));
    Value* const* value = scope.find(port.name);
    if (value == nullptr || *value == nullptr) throw Error(fmt::format("nothing defines the output '{}'", port.name));
    graph.add_output(std::move(port), *value);
  }
  keep_annotated(initializers, scope);
}

// A quantization annotation passes through, so the tensors that it names must stay as they are, read or not.
void Importer::keep_annotated(std::span<const std::string_view> initializers, Scope& scope) {
  std::set<std::string_view> names;
  for (const wire::Field& annotation : wire::Fields(scope.graph.extra)) {
    if (annotation.tag != tag::graph::kQuantization) continue;
    for (const wire::Field& field : wire::Fields(annotation.bytes)) {
      if (field.tag == tag::quantization::kTensor) names.insert(field.bytes);
      if (field.tag == tag::quantization::kParameter) names.insert(wire::find(field.bytes, tag::entry::kValue).bytes);
    }
  }
  if (names.empty()) return;
  for (Node* node : scope.graph.nodes()) {
    const auto is_named = [&](const Value* value) { return value && names.contains(value->name); };
    node->kept = std::ranges::any_of(node->inputs(), is_named) || std::ranges::any_of(node->outputs, is_named);
  }
  wire::Encoder unread;
  for (const std::string_view message : initializers) {
    const std::string_view name = wire::find(message, tag::tensor::kName).bytes;
    const Value* value = names.contains(name) ? *scope.find(name) : nullptr;
    if (!value || !value->constant || !value->uses().empty() || model_.ir_version < 4) continue;
    unread.text(tag::graph::kInitializer, self_contained(message, Message::Tensor, source_));
  }
  scope.graph.extra += unread.bytes();
}

void Importer::import_inputs(std::span<const std::string_view> ports, std::span<const std::string_view> initializers,
                             Scope& scope) {
  for (const std::string_view message : initializers) {
    auto [name, tensor] =
        at_place([&] { return decode_tensor(message, source_); }, named("initializer", message, tag::tensor::kName));
    Value*& value = scope.values[name];  // Of two with one name, runtimes take the last.
    value = scope.graph.add_constant(std::move(tensor), std::string(name));
  }
  for (const std::string_view message : ports) {
    Port port = at_place([&] { return decode_port(message); }, named("input", message, tag::value_info::kName));
    Value*& value = scope.values[wire::find(message, tag::value_info::kName).bytes];
    if (value && !value->constant) throw Error(fmt::format("two inputs are named '{}'", port.name));
    if (value && model_.ir_version < 4) continue;  // It is listed only because every initializer had to be.
    value = scope.graph.add_input(std::move(port), value ? value->constant : nullptr);
  }
}

void Importer::import_sparse(std::string_view message, Scope& scope) {
  const std::string_view values = wire::find(message, tag::sparse::kValues).bytes;
  const std::string_view name = wire::find(values, tag::tensor::kName).bytes;
  Ints dims;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == tag::sparse::kDims || field.tag == tag::sparse::kPackedDims)
      wire::append_varints(field.bytes, dims);
  }
  const auto checked_proto = [&] {
    check_dims(dims);
    return self_contained(message, Message::SparseTensor, source_);
  };
  Value* const* input = scope.values.find(name);
  scope.graph.sparse_initializers.push_back({
      .value = input == nullptr || (*input)->constant ? scope.define(name) : *input,
      .type = static_type(dtype_from_number(wire::find(values, tag::tensor::kDType).number), dims),
      .proto = at_place(checked_proto, named("sparse initializer", values, tag::tensor::kName)),
  });
}

// All outputs are defined first, so the nodes may come in any order.
void Importer::import_nodes(std::span<const std::string_view> nodes, Scope& scope) {
  std::vector<Value*> outputs;
  std::vector<size_t> starts = {0};
  for (const std::string_view node : nodes) {
    const auto define_outputs = [&] {
      for (const wire::Field& field : wire::Fields(node)) {
        if (field.tag == tag::node::kOutput)
          outputs.push_back(field.bytes.empty() ? nullptr : scope.define(field.bytes));
      }
    };
    at_place(define_outputs, [&] { return describe_node(node); });
    starts.push_back(outputs.size());
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    const auto own = std::span(outputs).subspan(starts[index], starts[index + 1] - starts[index]);
    at_place([&] { import_node(nodes[index], scope, own); }, [&] { return describe_node(nodes[index]); });
  }
}

void Importer::import_node(std::string_view message, const Scope& scope, std::span<Value* const> outputs) {
  Callee callee;
  std::string_view name;
  std::string extra;
  std::vector<Value*> inputs;
  inputs.reserve(3);  // One allocation serves most nodes.
  size_t attribute_count = 0;
  for (const wire::Field& field : wire::Fields(message)) {
    // clang-format off
    switch (field.tag) {
      case tag::node::kInput: {
        Value* const* value = field.bytes.empty() ? nullptr : scope.find(field.bytes);
        if (!value && !field.bytes.empty()) throw Error(fmt::format("nothing defines its input '{}'", field.bytes));
        inputs.push_back(value ? *value : nullptr);
        break;
      }
      case tag::node::kOutput: break;
      case tag::node::kName: name = field.bytes; break;
      case tag::node::kType: callee.name = field.bytes; break;
      case tag::node::kDomain: callee.domain = plain_domain(field.bytes); break;
      case tag::node::kAttribute: ++attribute_count; break;
      case tag::node::kOverload: callee.overload = field.bytes; [[fallthrough]];
      default: extra += field.whole;
    }
    // clang-format on
  }
  if (call_depth_ > 0) functions_.count_node(message);
  if (const Function* function = functions_.to_inline(callee)) {
    return inline_call(*function, message, scope, scope.graph, inputs, outputs);
  }
  Node& node = model_.new_node(scope.graph, Op::Other, std::move(inputs), {}, 0);
  node.type = callee.name;
  node.domain = callee.domain;
  node.name = scope.call && !name.empty() ? scope.call->prefix + std::string(name) : std::string(name);
  node.extra = std::move(extra);
  node.attributes.reserve(attribute_count);
  for (const wire::Field& field : wire::Fields(attribute_count > 0 ? message : "")) {
    if (field.tag == tag::node::kAttribute) import_attribute(field.bytes, scope, node);
  }
  place(node, scope.graph, outputs);
}

void Importer::import_attribute(std::string_view message, const Scope& scope, Node& node) {
  const Argument argument = resolve(message, scope);
  if (argument.scope == nullptr) return;
  if (!argument.name.empty()) functions_.count_argument(argument.attribute);
  node.attributes.push_back(decode_attribute(argument.attribute, source_, [&](std::string_view body) {
    check_subgraph_depth(++subgraph_depth_);
    Graph& subgraph = model_.new_graph();
    import_graph(body, subgraph, argument.scope);
    --subgraph_depth_;
    return &subgraph;
  }));
  if (!argument.name.empty()) node.attributes.back().name = wire::find(message, tag::attribute::kName).bytes;
}

void Importer::place(Node& node, Graph& graph, std::span<Value* const> outputs) {
  node.outputs.assign_range(outputs);
  node.op = well_formed_op(node, model_.opset());
  if (node.op == Op::Constant) {
    TensorPtr tensor = node.attributes.size() == 1 ? constant_of(node.attributes.front()) : nullptr;
    if (tensor) return make_constant(*node.output(), std::move(tensor));
    node.op = Op::Other;
  }
  for (Value* output : outputs) {
    if (output) output->producer = &node;
  }
  &graph == staged_graph_ ? staged_nodes_->push_back(&node) : graph.insert(node, next_position_++);
}

void Importer::inline_call(const Function& function, std::string_view call, const Scope& caller, Graph& graph,
                           std::span<Value* const> inputs, std::span<Value* const> outputs) {
  if (inputs.size() > function.inputs.size() || outputs.size() > function.outputs.size()) {
    throw Error("it has more inputs or outputs than the function that it calls");
  }
  if (++call_depth_ > kMaxCallDepth)
    throw Error(fmt::format("calls are nested deeper than the limit of {}", kMaxCallDepth));
  Call frame{.prefix = caller.call ? caller.call->prefix : ""};
  Scope body{.graph = graph, .call = &frame};
  const auto bind = [&](std::string_view attribute, Argument argument) {
    argument.name = wire::find(attribute, tag::attribute::kName).bytes;
    if (argument.scope) frame.arguments.push_back(argument);
  };
  for (const wire::Field& field : wire::Fields(call)) {
    if (field.tag == tag::node::kName && !field.bytes.empty()) frame.prefix.append(field.bytes) += '/';
    if (field.tag == tag::node::kAttribute) bind(field.bytes, resolve(field.bytes, caller));
  }
  for (const std::string_view fallback : function.defaults) bind(fallback, {.attribute = fallback, .scope = &body});
  for (size_t index = 0; index < function.inputs.size(); ++index) {
    body.values[function.inputs[index]] = index < inputs.size() ? inputs[index] : nullptr;
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index]) body.results.emplace(function.outputs[index], outputs[index]);
  }
  import_nodes(function.nodes, body);
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] == nullptr) continue;
    Value* const* result = body.find(function.outputs[index]);
    if (result == nullptr || *result == nullptr) {
      throw Error(fmt::format("nothing in its function defines the output '{}'", function.outputs[index]));
    }
    // The function returns an input, or one value twice.
    if (*result != outputs[index] || body.results.contains(function.outputs[index])) {
      place(model_.new_node(graph, Op::Identity, {*result}, {}, 0), graph, outputs.subspan(index, 1));
    }
  }
  --call_depth_;
}

}  // namespace onnxslim::io
