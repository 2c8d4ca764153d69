#include "lib/ops/control_flow.h"
#include "lib/dim/dim_table.h"
#include "shape_inference/outer_symbols.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/type_algebra.h"

namespace onnxslim {
namespace {

// A loop's state gets this many passes to settle, and none inside this many other loops. Then its shape is given up,
// so that no body is inferred more than a fixed number of times.
constexpr int kMaxPasses = 4;
constexpr int kMaxEnclosingLoops = 3;

bool equal_inside(const Graph& graph, Dim a, Dim b) {
  if (a == b || !a.known() || !b.known()) return a == b;
  DimTable& table = graph.model->dims();
  const DimTable::Scope scope(table, graph.id);
  return table.resolve(a) == table.resolve(b);
}

/// A broadcast or a quotient means nothing where the node that required fitting operands has not run.
bool is_always_defined(Dim dim) {
  return !any_atom(dim, [](const Atom& atom) {
    return atom.kind == AtomKind::Broadcast || (atom.kind == AtomKind::FloorDiv && !atom.operands[1].is_constant());
  });
}

/// Records what a comparison of two integers says, given that it came out as `holds`.
void assume_condition(DimTable& table, const Value& condition, bool holds) {
  const Node* test = condition.producer;
  for (; test && (test->op == Op::Not || test->op == Op::Cast); test = test->input(0)->producer) {
    if (test->op == Op::Not) holds = !holds;
    if (test->input(0)->dtype() != DType::Bool) break;
  }
  if (!test || test->contradictory) return;
  // A Cast to bool tests against 0.
  const Dim difference = only_element(test->input(0)) - (test->op == Op::Cast ? 0 : only_element(test->input(1)));
  const auto assume_at_least = [&](int64_t least, bool is_so) {
    table.assume_within(difference, is_so ? Interval{.low = least} : Interval{.high = least - 1});
  };
  if (test->op == Op::Greater || test->op == Op::LessOrEqual) assume_at_least(1, holds == (test->op == Op::Greater));
  if (test->op == Op::Less || test->op == Op::GreaterOrEqual) assume_at_least(0, holds != (test->op == Op::Less));
  if (test->op != Op::Equal && test->op != Op::Cast) return;
  if (holds == (test->op == Op::Equal)) {
    table.assume_equal(difference, 0);
  } else if (provably_nonnegative(difference)) {
    assume_at_least(1, true);
  }
}

std::vector<Type> infer_branch(Context& context, Graph& branch, bool condition) {
  // Before opset 11 a runtime takes a size that it finds in one branch for that of the other too.
  if (context.opset() >= 11) {
    const DimTable::Scope scope(context.model().dims(), branch.id);
    assume_condition(context.model().dims(), *context.node.input(0), condition);
  }
  return context.infer_subgraph(branch, {});
}

void if_else(Context& context) {
  const auto branches = branches_of(context.node);
  if (!branches) return;
  Graph* then_branch = branches->if_true;
  Graph* else_branch = branches->if_false;
  const std::vector<Type> then_types = infer_branch(context, *then_branch, true);
  const std::vector<Type> else_types = infer_branch(context, *else_branch, false);
  const std::optional<bool> taken = known_condition(context.node);
  if ((*branches)[taken.value_or(true)].always_fails) context.contradiction("every branch that it can take fails");
  const auto join_dims = [&](Dim in_then, Dim in_else) {
    if (in_then == in_else) return in_then;
    if (is_always_defined(in_then) && equal_inside(*else_branch, in_then, in_else)) return in_then;
    return is_always_defined(in_else) && equal_inside(*then_branch, in_then, in_else) ? in_else : Dim();
  };
  const OuterSymbols outer(context.model().dims(), context.node);
  for (size_t index = 0; index < then_types.size(); ++index) {
    const Type in_then = outer.seen_from_outside(then_types[index]);
    const Type in_else = outer.seen_from_outside(else_types[index]);
    const Type& in_taken = taken == true ? in_then : in_else;
    context.output(index) = taken ? in_taken : join(in_then, in_else, join_dims);
  }
}

int enclosing_loops(const Node& node) {
  int count = 0;
  for (const Graph* graph = node.graph; graph && graph->owner; graph = graph->parent()) {
    count += graph->owner->op == Op::If ? 0 : 1;
  }
  return count;
}

Type without_sizes(const Type& type) {
  Type result{.kind = type.kind, .dtype = type.dtype};
  if (type.element) result.element = std::make_shared<const Type>(without_sizes(*type.element));
  return result;
}

/// Which inputs of a body are fed by its first outputs.
struct CarriedState {
  size_t first_input = 0;
  size_t count = 0;
};

/// Widens the carried `inputs` until they describe every iteration, and returns the body's outputs under them.
std::vector<Type> settle(Context& context, Graph& body, std::vector<Type>& inputs, CarriedState state) {
  const OuterSymbols outer(context.model().dims(), context.node);
  const auto unchanged = [&](Dim before, Dim after) { return equal_inside(body, before, after) ? before : Dim(); };
  const std::span<Type> carried = std::span(inputs).subspan(state.first_input, state.count);
  for (int passes_left = enclosing_loops(context.node) < kMaxEnclosingLoops ? kMaxPasses : 0;; --passes_left) {
    for (Type& type : carried) type = passes_left > 0 ? outline(type) : without_sizes(type);
    std::vector<Type> outputs = context.infer_subgraph(body, inputs);
    for (Type& type : outputs) type = outer.seen_from_outside(type);
    if (passes_left == 0) return outputs;

    bool settled = true;
    for (size_t index = 0; index < carried.size(); ++index) {
      Type wider = join(carried[index], outputs[index], unchanged);
      // A state's kind and element type cannot change, even where the body hides them.
      if (outputs[index].kind == TypeKind::Unknown) wider = without_sizes(carried[index]);
      if (outputs[index].dtype == DType::Undefined && wider.kind == carried[index].kind) {
        wider.dtype = carried[index].dtype;
      }
      settled = settled && same_outline(wider, carried[index]);
      carried[index] = std::move(wider);
    }
    if (settled) return outputs;
    context.forget_facts(body);
  }
}

/// The iteration number and the condition are scalars, unless the body declares them as lists of one.
Type loop_header_type(const GraphInput& input, DType dtype) {
  const auto& declared = input.port.type.shape;
  return Type::tensor(dtype, declared && !declared->empty() ? Shape{1} : Shape());
}

/// What a Loop makes of one result of each iteration.
Type stacked(const Type& row, const DeclaredType& declared, Dim trips) {
  std::optional<Shape> shape = row.shape;
  if (shape && !provably_positive(trips)) {
    // With no iteration ONNX Runtime takes the shape from the declaration, and 0 for each dim that it leaves open.
    if ((declared.shape ? declared.shape->size() : 0) != shape->size()) return Type::tensor(row.dtype, std::nullopt);
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      const auto stated = (*declared.shape)[axis].value;
      if (!stated || (*shape)[axis] != *stated) (*shape)[axis] = Dim();
    }
  }
  if (shape) shape->insert(shape->begin(), trips);
  return Type::tensor(row.dtype, shape);
}

void loop(Context& context) {
  const auto parts = body_of(context.node);
  if (!parts) return;
  Graph* body = parts->graph;
  const size_t states = parts->states;

  std::vector<Type> inputs{loop_header_type(body->inputs[0], DType::Int64),
                           loop_header_type(body->inputs[1], DType::Bool)};
  inputs[0].low = 0;
  inputs[0].high = context.scalar(0) - 1;
  for (size_t index = 0; index < states; ++index) inputs.push_back(context.input(index + 2));
  const std::vector<Type> outputs = settle(context, *body, inputs, {.first_input = 1, .count = states + 1});

  const Dim trips = trip_count(context.node);
  for (size_t index = 1; index < outputs.size(); ++index) {
    Type& result = context.output(index - 1);
    if (index > states) {
      result = stacked(outputs[index], body->output_ports[index].type, trips);
    } else {
      const bool from_body = provably_positive(trips) && outputs[index].kind == inputs[index + 1].kind;
      result = from_body ? outline(outputs[index]) : inputs[index + 1];
    }
  }
}

int64_t entry_or_zero(const Node& node, std::string_view attribute, size_t index) {
  const auto* list = node.find<Ints>(attribute);
  return list && index < list->size() ? (*list)[index] : 0;
}

void scan(Context& context) {
  const Node& node = context.node;
  const auto parts = body_of(node);
  if (!parts) return;
  Graph* body = parts->graph;
  const size_t states = parts->states;

  std::vector<Type> inputs;
  Dim length;
  for (size_t index = 0; index < body->inputs.size(); ++index) {
    Type& type = inputs.emplace_back(outline(context.input(index)));
    if (index < states || !type.shape) continue;
    const int64_t axis = context.axis(entry_or_zero(node, "scan_input_axes", index - states), context.rank(index));
    length = context.require_equal(length, (*type.shape)[axis]);
    type.shape->erase(type.shape->begin() + axis);
  }
  const std::vector<Type> outputs = settle(context, *body, inputs, {.first_input = 0, .count = states});
  for (size_t index = 0; index < states; ++index) context.output(index) = inputs[index];
  for (size_t index = states; index < outputs.size(); ++index) {
    std::optional<Shape> shape = outputs[index].shape;
    if (shape) {
      const int64_t axis = entry_or_zero(node, "scan_output_axes", index - states);
      shape->insert(shape->begin() + context.axis(axis, std::ssize(*shape) + 1), length);
    }
    context.set(index, outputs[index].dtype, shape);
  }
}

/// At opset 8 a Scan has lengths as its first input, and a batch axis on all the rest.
void batched_scan(Context& context) {
  Graph* body = context.node.subgraph("body");
  if (!body || body->inputs.size() + 1 != context.node.inputs().size()) return;
  std::vector<Type> inputs;
  for (size_t index = 1; index <= body->inputs.size(); ++index) inputs.push_back(without_sizes(context.input(index)));
  const std::vector<Type> outputs = context.infer_subgraph(*body, inputs);
  for (size_t index = 0; index < outputs.size(); ++index) context.set(index, outputs[index].dtype, std::nullopt);
}

void sequence_map(Context& context) {
  if (!body_of(context.node)) return;
  Graph* body = context.node.subgraph("body");
  std::vector<Type> inputs;
  for (size_t index = 0; index < body->inputs.size(); ++index) {
    const Type& input = context.input(index);
    inputs.push_back(input.kind == TypeKind::Sequence ? element_of(input) : input);
  }
  const std::vector<Type> outputs = settle(context, *body, inputs, {});
  for (size_t index = 0; index < outputs.size(); ++index) {
    context.output(index) = sequence_of(outline(outputs[index]), context.input(0).length);
  }
}

}  // namespace

Rules control_flow_rules() {
  return {
      {"If", if_else},
      {"Loop", loop},
      {"Scan", batched_scan, {}, 8},
      {"Scan", scan, {}, 9},
      {"SequenceMap", sequence_map},
  };
}

}  // namespace onnxslim
