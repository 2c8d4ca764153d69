// What opset conversion and expansion take from libonnx's schemas.
#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "lib/error.h"
#include "lib/io/proto.h"
#include "passes/opset/function_bodies.h"
#include "passes/opset/respell.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

const onnx::OpSchema* schema_of(Op op, int opset) {
  return onnx::OpSchemaRegistry::Schema(std::string(info_of(op).name), opset);
}

bool is_default(const Attribute& attribute, const onnx::OpSchema& schema) {
  const auto is_one = [](int64_t number) { return number == 1; };
  if (const auto* list = std::get_if<Ints>(&attribute.value)) {
    return attribute.name == "dilations" && std::ranges::all_of(*list, is_one);
  }
  const auto found = schema.attributes().find(attribute.name);
  if (found == schema.attributes().end()) return false;
  const onnx::AttributeProto& fallback = found->second.default_value;
  if (const auto* number = std::get_if<int64_t>(&attribute.value)) return fallback.has_i() && fallback.i() == *number;
  if (const auto* number = std::get_if<float>(&attribute.value)) return fallback.has_f() && fallback.f() == *number;
  const auto* text = std::get_if<std::string>(&attribute.value);
  return text && fallback.has_s() && fallback.s() == *text;
}

// The first opset that has this choice of a string attribute.
int first_opset_with(const Node& node, const Attribute& attribute) {
  const std::string_view choice = node.string_or(attribute.name, "");
  if (choice == "wrap" || choice == "half_pixel_symmetric") return 19;
  return attribute.name == "reduction" && (choice == "min" || choice == "max") ? 18 : 0;
}

// As schemas spell it. Empty if it is not known.
std::string spelt(const Type& type) {
  if (type.kind == TypeKind::Tensor && type.dtype != DType::Undefined)
    return fmt::format("tensor({})", name_of(type.dtype));
  const bool wraps = type.element && (type.kind == TypeKind::Sequence || type.kind == TypeKind::Optional);
  const std::string element = wraps ? spelt(*type.element) : "";
  return element.empty() ? "" : fmt::format("{}({})", type.kind == TypeKind::Sequence ? "seq" : "optional", element);
}

void check_values(const Values& values, const std::vector<onnx::OpSchema::FormalParameter>& formals, int most,
                  std::string_view role) {
  std::map<std::string, std::string> bound;
  for (size_t index = 0; index < values.size(); ++index) {
    const Value* value = values[index];
    if (!value) continue;
    if (std::cmp_greater_equal(index, most)) throw Error(fmt::format("that opset lacks its {} {}", role, index));
    const auto& formal = formals[std::min(index, formals.size() - 1)];
    const std::string type = spelt(value->type);
    if (type.empty()) continue;
    const bool agrees = !formal.GetIsHomogeneous() || bound.emplace(formal.GetTypeStr(), type).first->second == type;
    if (!agrees || std::ranges::none_of(formal.GetTypes(), [&](const std::string* one) { return *one == type; })) {
      throw Error(fmt::format("its {} '{}' cannot be {} there", role, formal.GetName(), type));
    }
  }
}

// The version nearest to `opset`, older ones first.
int nearest(const std::vector<int>& versions, int opset) {
  const auto later = std::ranges::upper_bound(versions, opset);
  return later == versions.begin() ? *later : *std::prev(later);
}

// Gives the opset that the body is written in, or 0.
int build_body(const onnx::OpSchema& schema, const Node& node, const onnx::NodeProto& call, onnx::FunctionProto& body) {
  const int opset = node.graph->model->opset();
  if (schema.HasFunction()) {
    const int version = nearest(schema.function_opset_versions(), opset);
    body = *schema.GetFunction(version);
    return version;
  }
  if (!schema.HasContextDependentFunction()) return 0;
  std::vector<onnx::TypeProto> types;
  for (const Value* input : node.inputs()) {
    if (input && input->type.kind == TypeKind::Unknown) return 0;
    const auto declared = [](const Type& type) { return DeclaredType{.kind = type.kind, .dtype = type.dtype}; };
    DeclaredType type = input ? declared(input->type) : DeclaredType{};
    if (input && input->type.element) type.element = {declared(*input->type.element)};
    if (input && input->shape()) type.shape.emplace(input->rank());
    types.push_back(to_proto(type));
  }
  const int version = nearest(schema.context_dependent_function_opset_versions(), opset);
  return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), body, version) ? version
                                                                                                              : 0;
}

// While it lives, nodes are imported and inferred as those of another opset.
class OpsetScope {
 public:
  OpsetScope(Model& model, int opset)
      : version_(std::ranges::find(model.opsets, "", &OpsetImport::domain)->version),
        own_(std::exchange(version_, opset)) {}
  OpsetScope(const OpsetScope&) = delete;
  OpsetScope& operator=(const OpsetScope&) = delete;
  ~OpsetScope() { version_ = own_; }

 private:
  int64_t& version_;
  int64_t own_;
};

// Bodies are full of CastLike, which old opsets lack.
void settle_cast_like(Node& node) {
  if (node.op != Op::CastLike || node.input(1)->dtype() == DType::Undefined) return;
  set_attribute(node.attributes, "to", static_cast<int64_t>(node.input(1)->dtype()));
  node.set_inputs({node.input(0)});
  node.op = Op::Cast;
  node.type = "Cast";
}

}  // namespace

void fit_to_schema(Node& node, int from, int to) {
  const onnx::OpSchema* older = schema_of(node.op, to);
  const onnx::OpSchema* newer = schema_of(node.op, from);
  if (!older || !newer) throw Error(fmt::format("the operator came with opset {}", info_of(node.op).since));
  std::erase_if(node.attributes, [&](const Attribute& attribute) {
    const bool known = older->attributes().contains(attribute.name);
    if (known ? first_opset_with(node, attribute) > to : !is_default(attribute, *newer)) {
      throw Error(fmt::format("that opset cannot say its attribute '{}'", attribute.name));
    }
    return !known;
  });
  if (std::cmp_less(node.inputs().size(), older->min_input())) throw Error("that opset needs more inputs");
  check_values(node.inputs(), older->inputs(), older->max_input(), "input");
  check_values(node.outputs, older->outputs(), older->max_output(), "output");
}

bool has_function_body(Op op) {
  const onnx::OpSchema* schema = schema_of(op, kNewestOpset);
  // This body divides by zero on an input of zeros, which the operator accepts.
  if (!schema || op == Op::DynamicQuantizeLinear) return false;
  return schema->HasFunction() || schema->HasContextDependentFunction();
}

Values add_function_body(Node& node) {
  Graph& graph = *node.graph;
  const int opset = graph.model->opset();
  const onnx::OpSchema* schema = has_function_body(node.op) ? schema_of(node.op, opset) : nullptr;
  // libonnx and ONNX Runtime number these two ways of returning the scores oppositely.
  const int64_t scores_mode = node.op == Op::Attention && node.output(3) ? node.int_or("qk_matmul_output_mode", 0) : 0;
  if (!schema || scores_mode == 1 || scores_mode == 2) return {};
  onnx::NodeProto call = to_proto(node);
  for (const auto& [name, attribute] : schema->attributes()) {
    const bool given = std::ranges::contains(node.attributes, name, &Attribute::name);
    if (!given && attribute.default_value.has_name()) *call.add_attribute() = attribute.default_value;
  }
  FunctionBody body;
  try {
    onnx::FunctionProto function;
    const int version = build_body(*schema, node, call, function);
    if (version == 0) return {};
    while (std::cmp_greater(function.output_size(), node.outputs.size())) function.mutable_output()->RemoveLast();
    const OpsetScope scope(*graph.model, version);
    body = from_proto(function, graph, node.inputs(), call);
    // Respelling may replace a node's output, and an Identity follows that.
    for (Value*& output : body.outputs) {
      if (output) output = body.nodes.emplace_back(&graph.model->new_node(graph, Op::Identity, {output}))->output();
    }
    for (Node* part : body.nodes) graph.insert(*part, node.position);
    for (Node* part : body.nodes) {
      settle_cast_like(*part);
      if (part->op == Op::Other) throw Error("unknown operator");
      infer_node(*graph.model, *part);
      // ONNX Runtime cannot load a float16 Cast that changes nothing.
      if (part->op == Op::Cast && part->input(0)->dtype() == part->output()->dtype()) {
        replace_all_uses(*part->output(), *part->input(0));
        graph.erase(*part);
      } else {
        respell(*part, version, opset);
      }
    }
  } catch (const std::exception&) {
    for (Node* part : body.nodes | std::views::reverse) {
      if (part->graph) graph.erase(*part);
    }
    return {};
  }
  return body.outputs;
}

}  // namespace onnxslim
