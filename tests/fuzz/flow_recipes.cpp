// Subgraphs and sequences.

#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

void add_output(onnx::GraphProto& graph, const std::string& name) { graph.add_output()->set_name(name); }

/// Adds a copy of a value to a body's outputs.
void pass_on(onnx::GraphProto& graph, const Var& var) {
  insert_node(graph, graph.node_size(), "Identity", {var.name}, {var.name + "_out"});
  add_output(graph, var.name + "_out");
}

Var branch(Sketch& s, const Var& x) {
  const Var condition = s.random.percent(50)
                            ? shape_condition(s, x)
                            : (s.random.percent(50) ? s.input(DType::Bool, {}) : s.weights(DType::Bool, {}));
  auto first = s.body({}, x);
  auto second = s.body({}, x);
  require(first.result.dtype == second.result.dtype && first.result.rank() == second.result.rank());
  require(s.opset >= 11 || first.result.dims == second.result.dims);
  add_output(first.graph, first.result.name);
  add_output(second.graph, second.result.name);
  std::vector outputs{first.result};
  onnx::NodeProto& node = s.unchecked("If", {condition}, outputs);
  set_attribute(node, "then_branch", first.graph);
  set_attribute(node, "else_branch", second.graph);
  return outputs.front();
}

Var loop(Sketch& s, const Var& x) {
  const int64_t trips = s.random.below(4);
  const Var limit = s.random.percent(75) ? s.index(trips) : s.input(DType::Int64, {});
  const Var start = s.random.percent(50) ? Var{} : s.filled(DType::Bool, {}, s.random.one_of({1, 1, 1, 0}));
  Var iteration{"", DType::Int64};
  Var go_on{"", DType::Bool};
  Var state = x;
  auto body = s.body({&iteration, &go_on, &state}, s.random.percent(80) ? state : x);
  const bool carries = body.result.dtype == x.dtype && body.result.rank() == x.rank();
  pass_on(body.graph, go_on);
  pass_on(body.graph, carries ? body.result : state);
  std::vector outputs{carries ? body.result : x};
  if (!carries || s.random.percent(30)) {
    add_output(body.graph, body.result.name);
    outputs.push_back(body.result);
    outputs.back().dims.insert(outputs.back().dims.begin(), trips);
  }
  set_attribute(s.unchecked("Loop", {limit, start, x}, outputs), "body", body.graph);
  return outputs.back();
}

Var scan(Sketch& s, const Var& x) {
  require(s.opset >= 9 && x.rank() > 0);
  const int64_t axis = s.random.below(x.rank());
  Var row = x;
  row.dims.erase(row.dims.begin() + axis);
  auto body = s.body({&row}, row);
  add_output(body.graph, body.result.name);
  std::vector outputs{body.result};
  outputs[0].dims.insert(outputs[0].dims.begin(), x.dims[axis]);
  onnx::NodeProto& node = s.unchecked("Scan", {x}, outputs);
  set_attribute(node, "body", body.graph);
  set_attribute(node, "num_scan_inputs", 1);
  set_attribute(node, "scan_input_axes", Ints{axis});
  set_attribute(node, "scan_input_directions", Ints{s.random.below(2)});
  return outputs.front();
}

Var sequence(Sketch& s, const Var& x) {
  require(s.opset >= 11);
  const int64_t axis = s.random.below(x.rank());
  const auto step = [&](const std::string& op, const std::vector<Var>& inputs, const Var& result,
                        const char* flag = nullptr, int64_t value = 0) {
    std::vector outputs{result};
    onnx::NodeProto& node = s.unchecked(op, inputs, outputs);
    if (flag) {
      set_attribute(node, "axis", axis);
      set_attribute(node, flag, value);
    }
    return outputs.front();
  };
  Var item = x;
  Var list;
  int64_t length = 2;
  if (s.random.percent(50)) {
    list = step("SequenceConstruct", {x, s.operand(x.dtype, x.dims)}, {});
  } else {
    length = x.dims[axis];
    const int keep = s.random.below(2);
    list =
        step("SplitToSequence", s.random.percent(70) ? std::vector{x} : std::vector{x, s.index(s.random.between(1, 2))},
             {}, "keepdims", keep);
    item.dims[axis] = 1;
    if (keep == 0) item.dims.erase(item.dims.begin() + axis);
  }
  if (s.random.percent(25)) {
    list = step("SequenceInsert", {list, s.operand(x.dtype, item.dims), s.index(s.random.between(-1, 1))}, {});
    ++length;
  } else if (s.random.percent(25)) {
    list = step("SequenceErase", {list, s.index(s.random.between(-1, 1))}, {});
    --length;
  }
  if (s.random.percent(10)) return step("SequenceLength", {list}, {"", DType::Int64});
  if (s.random.percent(50)) return step("SequenceAt", {list, s.index(s.random.between(-length, length - 1))}, item);
  item.dims.insert(item.dims.begin() + axis, length);
  return step("ConcatFromSequence", {list}, item, "new_axis", 1);
}

}  // namespace

Recipes flow_recipes() { return {branch, branch, branch, loop, loop, scan, sequence, sequence}; }

}  // namespace onnxslim::fuzz
