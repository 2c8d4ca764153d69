#include "tests/fuzz/mutations.h"

namespace onnxslim::fuzz {
namespace {

/// A node, and where it is.
struct Site {
  onnx::GraphProto& graph;
  int position;
  onnx::NodeProto& node;
};

Site random_site(Trial& trial, Random& random) {
  const auto graphs = graphs_in(trial.graph());
  onnx::GraphProto& graph = *random.pick(graphs);
  const int position = random.below(graph.node_size());
  return {graph, position, *graph.mutable_node(position)};
}

void expose(Trial& trial, Random& random) {
  const std::string name = random.pick(random.pick(trial.graph().node()).output());
  require(!name.empty() && !std::ranges::contains(trial.graph().output(), name, &onnx::ValueInfoProto::name));
  trial.graph().add_output()->set_name(name);
}

void swap_operands(Trial& trial, Random& random) {
  auto& inputs = *random_site(trial, random).node.mutable_input();
  require(inputs.size() > 1);
  const int first = random.below(inputs.size() - 1);
  inputs.SwapElements(first, first + 1);
}

void swap_operator(Trial& trial, Random& random) {
  static const std::vector<Names> kAlike{
      {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow"},
      {"Relu", "Neg", "Abs", "Sigmoid", "Tanh", "Erf", "Exp", "Sqrt", "Log", "Reciprocal", "Floor", "Ceil", "Identity",
       "Softplus"},
      {"Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"},
      {"And", "Or", "Xor"},
      {"ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceProd", "ReduceL2"},
      {"Softmax", "LogSoftmax", "Hardmax"},
      {"MaxPool", "AveragePool", "LpPool"},
      {"GlobalMaxPool", "GlobalAveragePool"},
      {"Squeeze", "Unsqueeze"},
      {"Expand", "Reshape", "Tile"},
      {"Conv", "ConvTranspose"},
      {"Gather", "GatherElements"}};
  onnx::NodeProto& node = random_site(trial, random).node;
  const auto found =
      std::ranges::find_if(kAlike, [&](const Names& ops) { return std::ranges::contains(ops, node.op_type()); });
  require(found != kAlike.end());
  node.set_op_type(random.pick(*found));
}

/// Makes a node read what an earlier one reads or makes.
void rewire(Trial& trial, Random& random) {
  const Site site = random_site(trial, random);
  const onnx::NodeProto& earlier = site.graph.node(random.below(site.position));
  const auto& names = random.percent(60) ? earlier.output() : earlier.input();
  site.node.set_input(random.below(std::min(2, site.node.input_size())), random.pick(names));
}

/// Gives a node a twin, which is an output.
void duplicate(Trial& trial, Random& random) {
  onnx::GraphProto& graph = trial.graph();
  const onnx::NodeProto& original = random.pick(graph.node());
  onnx::NodeProto& twin = *graph.add_node() = original;
  twin.clear_name();
  for (std::string& name : *twin.mutable_output()) {
    name = fresh_name(graph);
    graph.add_output()->set_name(name);
  }
}

void interpose(Trial& trial, Random& random) {
  const Site site = random_site(trial, random);
  std::string& edge = random.pick(*site.node.mutable_input());
  require(!edge.empty());
  const std::string op = random.one_of({"Identity", "Neg", "Relu", "Abs", "Transpose", "Dropout"});
  for (int step = 0; step < (op == "Transpose" ? 2 : 1); ++step) {
    const std::string name = fresh_name(trial.graph());
    insert_node(site.graph, site.position + step, op, {edge}, {name});
    edge = name;
  }
}

void drop_last_input(Trial& trial, Random& random) {
  onnx::NodeProto& node = random_site(trial, random).node;
  require(node.input_size() > 2);
  node.mutable_input()->RemoveLast();
}

/// Empties the graph into a body, and returns the node that now makes its outputs.
onnx::NodeProto& hand_over(onnx::GraphProto& graph, const std::string& op, onnx::GraphProto& body) {
  require(!graph.node().empty());
  graph.clear_value_info();
  body.set_name("body");
  body.mutable_node()->Swap(graph.mutable_node());
  onnx::NodeProto& node = insert_node(graph, 0, op, {}, {});
  for (auto& output : *graph.mutable_output()) {
    body.add_output()->set_name(output.name());
    output.set_name(output.name() + "_outer");
    node.add_output(output.name());
  }
  return node;
}

}  // namespace

void wrap_in_branches(Trial& trial, Random& random) {
  onnx::GraphProto& graph = trial.graph();
  const std::string condition = fresh_name(graph);
  onnx::GraphProto body;
  onnx::NodeProto& node = hand_over(graph, "If", body);
  if (random.percent(30)) body.mutable_initializer()->Swap(graph.mutable_initializer());
  node.add_input(condition);
  set_attribute(node, "then_branch", body);
  set_attribute(node, "else_branch", body);
  if (random.percent(35)) {
    (*graph.add_initializer() = make_tensor(DType::Bool, {}, {random.one_of({0.0, 1.0})})).set_name(condition);
  } else {
    auto& input = *graph.add_input();
    input.set_name(condition);
    *input.mutable_type() = make_type(DType::Bool, {});
  }
}

void wrap_in_function(Trial& trial, Random& /*random*/) {
  require(trial.model.functions().empty());
  onnx::GraphProto& graph = trial.graph();
  onnx::GraphProto body;
  onnx::NodeProto& call = hand_over(graph, "Whole", body);
  call.set_domain("local");
  for (const auto& input : graph.input()) call.add_input(input.name());
  for (const auto& tensor : graph.initializer()) {
    if (!std::ranges::contains(call.input(), tensor.name())) call.add_input(tensor.name());
  }
  onnx::FunctionProto& function = *trial.model.add_functions();
  function.set_name(call.op_type());
  function.set_domain(call.domain());
  *function.mutable_input() = call.input();
  *function.mutable_node() = body.node();
  *function.mutable_opset_import() = trial.model.opset_import();
  for (const auto& output : body.output()) function.add_output(output.name());
  auto& import = *trial.model.add_opset_import();
  import.set_domain(call.domain());
  import.set_version(1);
  trial.model.set_ir_version(std::max<int64_t>(8, trial.model.ir_version()));
}

Mutations wiring_mutations() {
  return {expose,        expose, expose,    swap_operands, swap_operands,  swap_operator,
          swap_operator, rewire, duplicate, interpose,     drop_last_input};
}

}  // namespace onnxslim::fuzz
