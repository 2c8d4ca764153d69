#include "tests/fuzz/jitter.h"

#include <set>
#include <utility>

#include "tests/fuzz/schemas.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

bool rounds(const onnx::NodeProto& node, DType result) {
  static const Names kExact = test::split(
      "Abs Ceil Clip Concat Constant ConstantOfShape DepthToSpace Dropout Expand Flatten Floor Gather GatherElements "
      "GatherND GlobalMaxPool Hardmax Identity If Loop Max MaxPool Min Neg Pad ReduceMax ReduceMin Relu Reshape Round "
      "Scan Sign Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where");
  if (node.op_type().starts_with("Cast")) return bit_width(result) == 16;
  return !std::ranges::contains(kExact, node.op_type());
}

bool leaves_nan_open(const onnx::NodeProto& node) {
  static const Names kOrdering = test::split(
      "ArgMax ArgMin Clip GlobalMaxPool Hardmax LogSoftmax Max MaxPool Min QuantizeLinear ReduceLogSumExp ReduceMax "
      "ReduceMin Relu Sign Softmax TopK");
  return std::ranges::contains(kOrdering, node.op_type());
}

/// The values that follow from shapes, with or without constants, and from no other input.
std::set<std::string> shape_values(onnx::GraphProto& main) {
  std::set<std::string> shapes;
  std::set<std::string> data;
  for (const auto* graph : graphs_in(main)) {
    for (const auto& input : graph->input()) data.insert(input.name());
    for (const auto& node : graph->node()) {
      const auto reads = [&](const auto& names) {
        return std::ranges::any_of(node.input(), [&](const std::string& name) { return names.contains(name); });
      };
      const bool measures = node.op_type() == "Shape" || node.op_type() == "Size";
      const bool has_body = std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
      if (!measures && (has_body || reads(data))) {
        data.insert(node.output().begin(), node.output().end());
      } else if (measures || reads(shapes)) {
        shapes.insert(node.output().begin(), node.output().end());
      }
    }
  }
  return shapes;
}

/// Appends nodes that compute in double, which has a kernel for each of them.
class Noise {
 public:
  Noise(onnx::GraphProto& graph, int& names) : graph_(graph), names_(names) {}

  std::string disturbed(const std::string& name, DType dtype) {
    const std::string x = cast(name, DType::Double);
    const double unit = dtype == DType::BFloat16 ? 2e-2 : (dtype == DType::Float16 ? 2e-3 : 1e-6);
    const std::string relative = op("Add", {op("Mul", {x, uniform(x, unit, 1)}), uniform(x, unit, 0)});
    return cast(relative, dtype);
  }

  std::string without_nan(const std::string& name, DType dtype) {
    const std::string x = cast(name, DType::Float);
    return cast(op("Where", {op("IsNaN", {x}), cast(uniform(x, 1e4, 0), DType::Float), x}), dtype);
  }

 private:
  std::string op(const std::string& type, const Names& inputs) {
    return insert_node(graph_, graph_.node_size(), type, inputs, {"noise" + std::to_string(names_++)}).output(0);
  }
  std::string with(const std::string& attribute, const AttributeValue& value) {
    set_attribute(*graph_.mutable_node()->rbegin(), attribute, value);
    return graph_.node().rbegin()->output(0);
  }
  std::string cast(const std::string& x, DType to) {
    op("Cast", {x});
    return with("to", static_cast<int64_t>(to));
  }
  std::string uniform(const std::string& like, double spread, double centre) {
    op("RandomUniformLike", {like});
    with("low", centre - spread);
    with("high", centre + spread);
    return with("seed", static_cast<double>(names_));
  }

  onnx::GraphProto& graph_;
  int& names_;
};

void disturb(onnx::GraphProto& graph, int opset, std::map<std::string, DType>& types,
             const std::set<std::string>& exact, int& names) {
  Noise noise(graph, names);
  for (onnx::NodeProto node : std::exchange(*graph.mutable_node(), {})) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) disturb(*attribute.mutable_g(), opset, types, exact, names);
    }
    const std::string output = node.output(0);
    const bool truncates = node.op_type().starts_with("Cast") && is_integer(types[output]);
    for (std::string& input : *node.mutable_input()) {
      if (opset < 9 || !is_float(types[input]) || !(truncates || leaves_nan_open(node))) continue;
      input = noise.without_nan(input, types[input]);
    }
    const bool is_noisy = is_float(types[output]) && rounds(node, types[output]) && !exact.contains(output);
    if (is_noisy) node.set_output(0, output + "_exact");
    *graph.add_node() = node;
    if (!is_noisy) continue;
    noise.disturbed(node.output(0), types[output]);
    graph.mutable_node()->rbegin()->set_output(0, output);
  }
}

}  // namespace

onnx::ModelProto jittered(onnx::ModelProto model, const Run& run) {
  inline_functions(model);
  onnx::ModelProto inferred = inferred_for(model, run, false);
  std::map<std::string, DType> types;
  for (const auto* graph : graphs_in(*inferred.mutable_graph())) {
    for (const auto* values : {&graph->input(), &graph->value_info(), &graph->output()}) {
      for (const auto& value : *values) types[value.name()] = dtype_of(value);
    }
  }
  int names = 0;
  disturb(*model.mutable_graph(), opset_of(model), types, shape_values(*model.mutable_graph()), names);
  return model;
}

}  // namespace onnxslim::fuzz
