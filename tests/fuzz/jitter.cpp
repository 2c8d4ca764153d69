#include "tests/fuzz/jitter.h"

#include <set>
#include <utility>

#include "tests/fuzz/schemas.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

constexpr int kNoRandomKernels = 22;  // From this opset ONNX Runtime lacks RandomUniformLike.

bool rounds(const onnx::NodeProto& node, DType result) {
  static const Names kExact = test::split(
      "Abs Ceil Clip Concat Constant ConstantOfShape DepthToSpace Dropout Expand Flatten Floor Gather GatherElements "
      "GatherND GlobalMaxPool Hardmax Identity If Loop Max MaxPool Min Neg Pad ReduceMax ReduceMin Relu Reshape Round "
      "Scan Sign Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where");
  if (node.op_type().starts_with("Cast")) return bit_width(result) == 16;
  return !std::ranges::contains(kExact, node.op_type());
}

bool sums_products(const onnx::NodeProto& node) {
  return std::ranges::contains(test::split("Conv ConvTranspose Gemm MatMul"), node.op_type());
}

double rounding_error(const onnx::NodeProto& node, DType result) {
  // The runtime finds a variance as the difference of two large numbers.
  if (result == DType::BFloat16 || node.op_type() == "LayerNormalization" || node.op_type() == "InstanceNormalization")
    return 1e-2;
  return result == DType::Float16 ? 2e-3 : 1e-6;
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
      if (!measures && (has_body || reads(data) || node.op_type() == "ConstantOfShape")) {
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
  Noise(onnx::GraphProto& graph, int opset, int& names) : graph_(graph), opset_(opset), names_(names) {}

  std::string disturbed(const std::string& name, DType dtype, double unit) {
    const std::string x = cast(name, DType::Double);
    const std::string relative = op("Add", {op("Mul", {x, uniform(x, unit, 1)}), uniform(x, unit, 0)});
    return cast(relative, dtype);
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
  std::string number(double value, DType dtype = DType::Double) {
    op("Constant", {});
    return cast(with("value", make_tensor(DType::Double, {}, {value})), dtype);
  }
  std::string uniform(const std::string& like, double spread, double centre) {
    if (opset_ >= kNoRandomKernels) {
      const std::string full = op("Expand", {number(spread), op("Shape", {like})});
      const std::string twice_or_nothing = op("Dropout", {full, number(0.5), number(1, DType::Bool)});
      with("seed", int64_t{names_});
      return op("Add", {twice_or_nothing, number(centre - spread)});
    }
    op("RandomUniformLike", {like});
    with("low", centre - spread);
    with("high", centre + spread);
    return with("seed", static_cast<double>(names_));
  }

  onnx::GraphProto& graph_;
  int opset_;
  int& names_;
};

struct Survey {
  int opset = 0;
  std::map<std::string, DType> types;
  std::set<std::string> exact;
};

void disturb(onnx::GraphProto& graph, Survey& survey, int& names) {
  Noise noise(graph, survey.opset, names);
  for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) disturb(*attribute.mutable_g(), survey, names);
    }
    const std::string output = node.output(0);
    const DType dtype = survey.types[output];
    const bool is_noisy = is_float(dtype) && rounds(node, dtype) && !survey.exact.contains(output);
    // Terms that cancel exactly no longer do once a factor is folded into the weights.
    if (is_noisy && sums_products(node))
      node.set_input(1, noise.disturbed(node.input(1), dtype, rounding_error(node, dtype)));
    if (is_noisy) node.set_output(0, output + "_exact");
    *graph.add_node() = node;
    if (!is_noisy) continue;
    noise.disturbed(node.output(0), dtype, rounding_error(node, dtype));
    graph.mutable_node()->rbegin()->set_output(0, output);
  }
}

}  // namespace

onnx::ModelProto jittered(onnx::ModelProto model, const Run& run) {
  inline_functions(model);
  onnx::GraphProto& main = *model.mutable_graph();
  Survey survey{.opset = opset_of(model), .types = element_types(model, run), .exact = shape_values(main)};
  int names = 0;
  disturb(main, survey, names);
  return model;
}

}  // namespace onnxslim::fuzz
