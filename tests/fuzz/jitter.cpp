#include "tests/fuzz/jitter.h"

#include <set>
#include <utility>

#include "lib/io/proto.h"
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

double rounding_error(const onnx::NodeProto& node, DType result) {
  // The runtime finds a variance as the difference of two large numbers.
  if (result == DType::BFloat16 || node.op_type() == "LayerNormalization" || node.op_type() == "InstanceNormalization")
    return 1e-2;
  return result == DType::Float16 ? 2e-3 : 1e-6;
}

bool leaves_nan_open(const onnx::NodeProto& node) {
  static const Names kOrdering = test::split(
      "ArgMax ArgMin Clip GlobalMaxPool Hardmax LogSoftmax Max MaxPool Min QuantizeLinear ReduceLogSumExp ReduceMax "
      "ReduceMin Relu Sign Softmax TopK");
  return std::ranges::contains(kOrdering, node.op_type());
}

/// ONNX Runtime ignores a negative axis and noop_with_empty_axes when it reduces an empty tensor, and Gemm's beta when
/// it multiplies one.
bool mishandles_empty_input(const onnx::NodeProto& node, const std::set<std::string>& nonnegative) {
  if (node.op_type() == "Gemm") return true;
  if (!node.op_type().starts_with("Reduce") && !node.op_type().starts_with("Arg")) return false;
  if (std::ranges::contains(node.attribute(), "noop_with_empty_axes", &onnx::AttributeProto::name) &&
      node.input_size() == 1)
    return true;
  if (node.input_size() > 1 && !node.input(1).empty()) return !nonnegative.contains(node.input(1));
  return std::ranges::any_of(node.attribute(), [](const auto& attribute) {
    return attribute.i() < 0 || std::ranges::any_of(attribute.ints(), [](int64_t axis) { return axis < 0; });
  });
}

std::set<std::string> nonnegative_initializers(onnx::GraphProto& main) {
  std::set<std::string> names;
  Names others;  // Two branches may use one name.
  for (const auto* tensor : tensors_in(main)) {
    if (tensor->data_type() != onnx::TensorProto::INT64) continue;
    names.insert(tensor->name());
    if (std::ranges::any_of(from_proto(*tensor)->to_ints(), [](int64_t number) { return number < 0; }))
      others.push_back(tensor->name());
  }
  for (const std::string& name : others) names.erase(name);
  for (const auto& input : main.input()) names.erase(input.name());
  return names;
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

  void fail() { fail_if_empty(op("NonZero", {number(0, DType::Float)})); }

  void fail_if_nan(const std::string& name, bool or_infinite) {
    const std::string x = cast(name, DType::Float);
    op("Gather",
       {op("Shape", {op("Shape", {x})}), cast(op("IsNaN", {or_infinite ? op("Sub", {x, x}) : x}), DType::Int64)});
  }

  void fail_if_empty(const std::string& name) {
    op("Flatten", {cast(name, DType::Float)});
    const std::string row = with("axis", 0);
    op("Gather", {row, number(0, DType::Int64)});
    with("axis", 1);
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
  const onnx::GraphProto* main = nullptr;
  int opset = 0;
  std::map<std::string, DType> types;
  std::set<std::string> exact;
  std::set<std::string> nonnegative;
  bool has_truncated = false;
};

void disturb(onnx::GraphProto& graph, Survey& survey, int& names) {
  auto& types = survey.types;
  Noise noise(graph, survey.opset, names);
  for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) disturb(*attribute.mutable_g(), survey, names);
    }
    if (mishandles_empty_input(node, survey.nonnegative)) noise.fail_if_empty(node.input(0));
    // The runtime joins an empty tensor to any other. In the main graph, libonnx sees that for Concat.
    const bool joins = node.op_type().starts_with("Sequence") || (node.op_type() == "Concat" && &graph != survey.main);
    for (const std::string& input : node.input()) {
      if (joins && is_numeric(types[input])) noise.fail_if_empty(input);
    }
    const std::string output = node.output(0);
    if (node.op_type().starts_with("ReduceLog") && is_integer(types[output])) noise.fail();  // It rounds each step.
    const bool truncates = node.op_type().starts_with("Cast") && is_integer(types[output]);
    // The runtime skips a Cast from float to integer that only a Cast to bool reads, even with its rewrites off.
    const bool is_cast = node.op_type().starts_with("Cast");
    survey.has_truncated |= truncates && is_float(types[node.input(0)]);
    if (is_cast && survey.has_truncated && types[output] == DType::Bool && is_integer(types[node.input(0)]))
      noise.fail();
    const bool saturates = truncates || node.op_type().ends_with("MaxPool") || node.op_type() == "Clip";
    for (const std::string& input : node.input()) {
      if (survey.opset >= 9 && is_float(types[input]) && (saturates || leaves_nan_open(node)))
        noise.fail_if_nan(input, saturates && input == node.input(0));
    }
    const bool is_noisy = is_float(types[output]) && rounds(node, types[output]) && !survey.exact.contains(output);
    if (is_noisy) node.set_output(0, output + "_exact");
    *graph.add_node() = node;
    // After no iteration, the runtime takes the shape of a scan output from whatever the body declares.
    if (node.op_type() == "Loop" && node.output_size() > node.input_size() - 2)
      noise.fail_if_empty(*node.output().rbegin());
    if (!is_noisy) continue;

    noise.disturbed(node.output(0), types[output], rounding_error(node, types[output]));
    graph.mutable_node()->rbegin()->set_output(0, output);
    // Slimming may remove an overflow.
    if (survey.opset >= 9 && (node.op_type() == "Exp" || types[output] == DType::Float16))
      noise.fail_if_nan(output, true);
  }
}

}  // namespace

onnx::ModelProto jittered(onnx::ModelProto model, const Run& run) {
  inline_functions(model);
  onnx::ModelProto inferred = inferred_for(model, run, false);
  onnx::GraphProto& main = *model.mutable_graph();
  Survey survey{.main = &main,
                .opset = opset_of(model),
                .exact = shape_values(main),
                .nonnegative = nonnegative_initializers(main)};
  for (const auto* graph : graphs_in(*inferred.mutable_graph())) {
    for (const auto* values : {&graph->input(), &graph->value_info(), &graph->output()}) {
      for (const auto& value : *values) survey.types[value.name()] = dtype_of(value);
    }
    for (const auto& tensor : graph->initializer()) survey.types[tensor.name()] = dtype_from_number(tensor.data_type());
  }
  int names = 0;
  disturb(main, survey, names);
  return model;
}

}  // namespace onnxslim::fuzz
