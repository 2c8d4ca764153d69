#include "tests/fuzz/sketch.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <optional>
#include <ranges>

#include "tests/fuzz/schemas.h"

namespace onnxslim::fuzz {
namespace {

constexpr int64_t kMaxElements = 6000;

/// Nothing unless the type is that of a small numeric tensor of static shape.
std::optional<Var> to_var(const std::string& name, const onnx::TypeProto& type) {
  Var var{name, dtype_from_number(type.tensor_type().elem_type())};
  for (const auto& dim : type.tensor_type().shape().dim()) {
    if (!dim.has_dim_value() || dim.dim_value() < 0 || dim.dim_value() > kMaxElements) return std::nullopt;
    var.dims.push_back(dim.dim_value());
  }
  const bool fits = type.tensor_type().has_shape() && var.rank() <= 6 && product(var.dims) <= kMaxElements;
  return fits && is_numeric(var.dtype) ? std::optional(var) : std::nullopt;
}

Recipe random_recipe(Random& random) {
  static const std::vector kFamilies{layout_recipes(), layout_recipes(), layout_recipes(),  math_recipes(),
                                     math_recipes(),   math_recipes(),   network_recipes(), network_recipes(),
                                     shape_recipes(),  shape_recipes()};
  static const Recipes kFlow = flow_recipes();
  return random.pick(random.percent(5) ? kFlow : random.pick(kFamilies));
}

}  // namespace

Sketch::Sketch(Trial& trial, Random& source)
    : random(source),
      opset(opset_of(trial.model)),
      trial_(trial),
      graph_(trial.graph()),
      first_new_node_(graph_.node_size()) {
  if (graph_.node().empty()) return;
  const onnx::ModelProto inferred = inferred_for(trial.model, trial.runs.front(), false);
  for (const auto* values : {&inferred.graph().input(), &inferred.graph().value_info()}) {
    for (const auto& value : *values) {
      if (const auto var = to_var(value.name(), value.type())) offer(*var);
    }
  }
}

void Sketch::declare(Var& var) {
  var.name = "v_" + std::to_string(names_++);
  types_[var.name] = make_type(var.dtype, var.dims);
}

void Sketch::offer(const Var& var) {
  types_[var.name] = make_type(var.dtype, var.dims);
  results_.push_back(var);
}

void Sketch::grow(int steps) {
  for (int attempts = 4 * steps; steps > 0 && attempts > 0; --attempts) {
    const int nodes = graph_.node_size();
    const size_t results = results_.size();
    const int depth = depth_;
    try {
      const Var x = recent();
      offer(random_recipe(random)(*this, x));
      --steps;
    } catch (const std::runtime_error&) {
      graph_.mutable_node()->DeleteSubrange(nodes, graph_.node_size() - nodes);
      results_.resize(results);
      depth_ = depth;
    }
  }
}

void Sketch::finish() {
  for (const auto& node : graph_.node() | std::views::drop(first_new_node_)) {
    for (const std::string& name : node.output()) {
      const bool is_tensor = types_.contains(name) && node.op_type() != "Constant";
      if (is_tensor && random.percent(is_read(graph_, name) ? 3 : 95)) graph_.add_output()->set_name(name);
    }
  }
}

Var Sketch::recent() { return results_.empty() || random.percent(25) ? random.pick(results_) : results_.back(); }

Var Sketch::operand(DType dtype, const Ints& dims) {
  std::vector<Var> alike;
  std::ranges::copy_if(results_, std::back_inserter(alike),
                       [&](const Var& var) { return var.dtype == dtype && var.dims == dims; });
  return alike.empty() || random.percent(25) ? input(dtype, dims) : random.pick(alike);
}

Var Sketch::input(DType dtype, const Ints& dims) {
  require(product(dims) <= kMaxElements);
  Var var{"", dtype, dims};
  declare(var);
  onnx::ValueInfoProto& value = *graph_.add_input();
  value.set_name(var.name);
  *value.mutable_type() = types_[var.name];
  for (auto& dim : *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
    const int64_t size = dim.dim_value();
    if (!random.percent(looks_dynamic(size) ? 95 : 4)) continue;
    dim.set_dim_param((random.percent(85) ? "N" : "K") + std::to_string(size));
    trial_.runs.front().sizes[dim.dim_param()] = size;
  }
  results_.insert(results_.begin(), var);
  return var;
}

Var Sketch::constant(onnx::TensorProto tensor) {
  Var var{"", dtype_from_number(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
  declare(var);
  if (opset >= 9 && random.percent(20)) {
    set_attribute(insert_node(graph_, graph_.node_size(), "Constant", {}, {var.name}), "value", tensor);
  } else {
    tensor.set_name(var.name);
    *graph_.add_initializer() = tensor;
  }
  known_[var.name] = std::move(tensor);
  return var;
}

Var Sketch::filled(DType dtype, const Ints& dims, double value) {
  return constant(make_tensor(dtype, dims, std::vector(product(dims), value)));
}

Var Sketch::weights(DType dtype, const Ints& dims) {
  require(product(dims) <= kMaxElements);
  return constant(make_tensor(dtype, dims, random_values(random, dtype, product(dims))));
}

Var Sketch::holding(Var var, const Ints& values) {
  known_[var.name] = make_ints(var.dims, values);
  return var;
}

onnx::NodeProto& Sketch::unchecked(const std::string& type, const std::vector<Var>& inputs, std::vector<Var>& outputs) {
  onnx::NodeProto& node = insert_node(graph_, graph_.node_size(), type, {}, {});
  for (const Var& var : inputs) node.add_input(var.name);
  for (Var& var : outputs) {
    declare(var);
    if (var.dtype == DType::Undefined) types_.erase(var.name);
    node.add_output(var.name);
  }
  return node;
}

Var Sketch::op(const std::string& type, const std::vector<Var>& inputs, const std::vector<Parameter>& parameters) {
  return ops(1, type, inputs, parameters).front();
}

std::vector<Var> Sketch::ops(int outputs, const std::string& type, const std::vector<Var>& inputs,
                             const std::vector<Parameter>& parameters) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(type, opset);
  require(schema && !schema->Deprecated());
  onnx::NodeProto node;
  node.set_op_type(type);
  for (const Var& var : inputs) node.add_input(var.name);
  for (const auto& [name, value] : parameters) {
    const int slot = input_slot(*schema, name);
    std::visit(
        [&]<typename T>(const T& held) {
          if constexpr (std::is_same_v<T, Var>) {
            require(slot >= 0);
            set_input(node, slot, held.name);
          } else if constexpr (!std::is_same_v<T, std::monostate>) {
            if (schema->attributes().contains(name)) set_attribute(node, name, held);
            if (slot >= 0) set_input(node, slot, constant(as_input(held, inputs.front().dtype)).name);
          }
        },
        value);
  }
  for (int index = 0; index < outputs; ++index) node.add_output("v_" + std::to_string(names_++));
  schema->Verify(node);

  std::unordered_map<std::string, onnx::TypeProto*> types;
  std::unordered_map<std::string, const onnx::TensorProto*> data;
  for (const std::string& name : node.input()) {
    if (types_.contains(name)) types[name] = &types_[name];
    if (known_.contains(name)) data[name] = &known_[name];
  }
  const onnx::ShapeInferenceOptions strict(true, 1);
  onnx::shape_inference::InferenceContextImpl context(node, types, data, {}, strict);
  schema->GetTypeAndShapeInferenceFunction()(context);
  schema->CheckInputOutputType(context);

  std::vector<Var> made;
  for (int index = 0; index < outputs; ++index) {
    const auto var = to_var(node.output(index), *context.getOutputType(index));
    require(var.has_value());
    types_[var->name] = make_type(var->dtype, var->dims);
    made.push_back(*var);
  }
  *graph_.add_node() = std::move(node);
  return made;
}

Sketch::Body Sketch::body(const std::vector<Var*>& inputs, const Var& first) {
  require(++depth_ <= 2);
  const std::vector<Var> outer_results = results_;
  const int outer_nodes = graph_.node_size();
  Body body;
  body.graph.set_name("body");
  for (Var* var : inputs) {
    declare(*var);
    auto& value = *body.graph.add_input();
    value.set_name(var->name);
    *value.mutable_type() = make_type(var->dtype, Ints(var->dims.size(), -1));
    offer(*var);
  }
  offer(first);
  grow(random.below(4));
  body.result = op("Identity", {results_.back()});
  body.graph.mutable_node()->Assign(graph_.node().begin() + outer_nodes, graph_.node().end());
  graph_.mutable_node()->DeleteSubrange(outer_nodes, graph_.node_size() - outer_nodes);
  results_ = outer_results;
  --depth_;
  return body;
}

}  // namespace onnxslim::fuzz
