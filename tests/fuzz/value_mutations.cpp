#include "lib/io/proto.h"
#include "tests/fuzz/mutations.h"
#include "tests/fuzz/schemas.h"
#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

int64_t tweaked(Random& random, int64_t value) {
  if (value > 1000 || value < -1000) return random.between(-3, 4);
  return random.one_of<int64_t>(
      {value + 1, value - 1, value + 1, value - 1, 0, 1, -1, 2 * value, value - random.between(2, 4)});
}

double tweaked(Random& random, double value) {
  return random.one_of<double>({0, 1, -value, 2 * value, value / 2, value + 1, value * 1.01, 0.25});
}

template <typename List>
void tweak_list(Random& random, List& list) {
  auto& element = random.pick(list);
  if (random.percent(30)) {
    std::swap(element, random.pick(list));
  } else {
    element = tweaked(random, element);
  }
}

std::string other_word(Random& random, const std::string& word) {
  static const std::vector<Names> kChoices{{"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"},
                                           {"constant", "reflect", "edge", "wrap"},
                                           {"nearest", "linear", "cubic"},
                                           {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"},
                                           {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                                           {"stretch", "not_larger", "not_smaller"},
                                           {"forward", "reverse"},
                                           {"none", "tanh", "add", "mul", "max"},
                                           {"DCR", "CRD"}};
  const auto found =
      std::ranges::find_if(kChoices, [&](const Names& words) { return std::ranges::contains(words, word); });
  require(found != kChoices.end());
  return random.pick(*found);
}

bool is_flag(const onnx::AttributeProto& attribute) {
  const auto counts = [&](const char* word) { return attribute.name().contains(word); };
  return (attribute.i() == 0 || attribute.i() == 1) &&
         (attribute.name() == "new_axis" ||
          std::ranges::none_of(std::array{"axis", "start", "end", "group", "size", "num_", "_dim"}, counts));
}

/// Changes any attribute that the operator has, set or not.
void change_attribute(Trial& trial, Random& random) {
  const auto nodes = nodes_in(trial.graph());
  onnx::NodeProto& node = *random.pick(nodes);
  const auto* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset_of(trial.model));
  require(schema && node.op_type() != "Constant");
  if (node.attribute().empty() || random.percent(40)) {
    const auto& [name, declared] = random.pick(schema->attributes());
    if (declared.type == onnx::AttributeProto::INTS)
      return set_attribute(node, name, Ints(random.one_of({1, 2, 2, 4}), random.between(1, 2)));
    require(declared.default_value.has_name() &&
            !std::ranges::contains(node.attribute(), name, &onnx::AttributeProto::name));
    *node.add_attribute() = declared.default_value;
    node.mutable_attribute()->SwapElements(0, node.attribute_size() - 1);
  } else {
    node.mutable_attribute()->SwapElements(0, random.below(node.attribute_size()));
    const auto declared = schema->attributes().find(node.attribute(0).name());
    if (declared != schema->attributes().end() && !declared->second.required && random.percent(15))
      return node.mutable_attribute()->DeleteSubrange(0, 1);
  }
  onnx::AttributeProto& attribute = *node.mutable_attribute(0);
  if (attribute.name() == "to") return attribute.set_i(static_cast<int64_t>(random_dtype(random)));
  if (attribute.name() == "perm") return set_attribute(node, "perm", random.permutation(attribute.ints_size()));
  require(attribute.name() != "saturate");  // It is for 8-bit floats alone.
  if (attribute.has_i() && is_flag(attribute)) return attribute.set_i(1 - attribute.i());
  if (attribute.has_i()) return attribute.set_i(tweaked(random, attribute.i()));
  if (attribute.has_f()) return attribute.set_f(static_cast<float>(tweaked(random, attribute.f())));
  if (attribute.has_s()) return attribute.set_s(other_word(random, attribute.s()));
  tweak_list(random, *attribute.mutable_ints());
}

void overwrite(onnx::TensorProto& tensor, onnx::TensorProto contents) {
  if (tensor.has_name()) contents.set_name(tensor.name());
  tensor = std::move(contents);
}

void change_constant(Trial& trial, Random& random) {
  const auto tensors = tensors_in(trial.graph());
  onnx::TensorProto& proto = *random.pick(tensors);
  const TensorPtr tensor = from_proto(proto);
  require(is_numeric(tensor->dtype));
  if (tensor->dtype == DType::Int64 && random.percent(85)) {
    Ints values = tensor->to_ints();
    tweak_list(random, values);
    return overwrite(proto, make_ints(tensor->dims, values));
  }
  Ints dims = tensor->dims;
  std::vector<double> values = tensor->to_doubles();
  if (const int how = random.below(6); how == 0) {
    dims.insert(random.percent(70) ? dims.begin() : dims.end(), random.between(1, 4), 1);
  } else if (how == 1) {
    dims = regrouped(random, dims);
  } else if (how == 2) {
    dims.insert(dims.begin(), random.between(1, 4));
    values = random.percent(50) ? random_values(random, tensor->dtype, product(dims))
                                : std::vector(product(dims), random.pick(values));
  } else if (how == 3 || tensor->dtype == DType::Bool) {
    values = random_values(random, tensor->dtype, product(dims));
  } else {
    tweak_list(random, values);
  }
  overwrite(proto, make_tensor(tensor->dtype, dims, values));
}

/// Makes an initializer an input, with or without its value as the default.
void unfreeze(Trial& trial, Random& random) {
  onnx::GraphProto& graph = trial.graph();
  const int index = random.below(graph.initializer_size());
  const std::string name = graph.initializer(index).name();
  const TensorPtr tensor = from_proto(graph.initializer(index));
  require(is_numeric(tensor->dtype) && !std::ranges::contains(graph.input(), name, &onnx::ValueInfoProto::name));
  auto& input = *graph.add_input();
  input.set_name(name);
  *input.mutable_type() = make_type(tensor->dtype, tensor->dims);
  trial.runs.front().values[name] = tensor->to_doubles();
  if (random.percent(50)) graph.mutable_initializer()->DeleteSubrange(index, 1);
}

void freeze(Trial& trial, Random& random) {
  onnx::GraphProto& graph = trial.graph();
  const int index = random.below(graph.input_size());
  const std::string name = graph.input(index).name();
  const Feed feed = trial.runs.front().feed(graph);
  if (feed.contains(name)) *graph.add_initializer() = to_proto(*feed.at(name).tensor, name);
  graph.mutable_input()->DeleteSubrange(index, 1);
}

/// Changes one input dim, or all that are like it.
void change_dims(Trial& trial, Random& random) {
  std::vector<onnx::TensorShapeProto::Dimension*> dims;
  for (auto& input : *trial.graph().mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) dims.push_back(&dim);
  }
  auto* chosen = random.pick(dims);
  const auto before = *chosen;
  auto& sizes = trial.runs.front().sizes;
  const int64_t size =
      before.has_dim_value() ? before.dim_value() : sizes.try_emplace(before.dim_param(), 2).first->second;
  if (const int how = random.below(10); how < 6) {
    chosen->set_dim_param(random.one_of({"N", "K"}) + std::to_string(size));
    sizes[chosen->dim_param()] = size;
  } else if (how == 6) {
    chosen->clear_value();
    sizes[""] = size;
  } else {
    chosen->set_dim_value(random.one_of<int64_t>({size, size, 1, 1, size + 1, 2 * size}));
  }
  if (random.percent(40)) return;
  for (auto* dim : dims) {
    if (dim->dim_value() == before.dim_value() && dim->dim_param() == before.dim_param()) *dim = *chosen;
  }
}

void change_float_type(Trial& trial, Random& random) {
  const DType to = random.percent(65)
                       ? random.one_of({DType::Double, DType::Float16})
                       : random.one_of({DType::Int32, DType::Int64, DType::Int8, DType::UInt8, DType::BFloat16});
  for (auto* graph : graphs_in(trial.graph())) {
    graph->clear_value_info();
    for (auto* values : {graph->mutable_input(), graph->mutable_output()}) {
      for (auto& value : *values) {
        if (dtype_of(value) == DType::Float)
          value.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(to));
      }
    }
  }
  for (auto* proto : tensors_in(trial.graph())) {
    const TensorPtr tensor = from_proto(*proto);
    if (tensor->dtype == DType::Float) overwrite(*proto, make_tensor(to, tensor->dims, tensor->to_doubles()));
  }
}

/// Moves lists between attributes and inputs as the new opset wants, and lets all else change its meaning.
void change_opset(Trial& trial, Random& random) {
  const int from = opset_of(trial.model);
  const int to = static_cast<int>(random.between(kOldestOpset, kNewestOpset));
  onnx::GraphProto& graph = trial.graph();
  for (auto* node : nodes_in(graph)) {
    const auto* before = onnx::OpSchemaRegistry::Schema(node->op_type(), from);
    const auto* after = onnx::OpSchemaRegistry::Schema(node->op_type(), to);
    require(before && after);
    for (const auto& attribute : node->attribute()) {
      const int slot = input_slot(*after, attribute.name());
      if (slot < 0 || attribute.ints().empty()) continue;
      const std::string name = fresh_name(graph);
      auto& tensor = *graph.add_initializer() =
          as_input(Ints(attribute.ints().begin(), attribute.ints().end()), DType::Int64);
      tensor.set_name(name);
      set_input(*node, slot, name);
    }
    erase_where(*node->mutable_attribute(),
                [&](const auto& attribute) { return !after->attributes().contains(attribute.name()); });
    for (const auto& [name, declared] : after->attributes()) {
      const int slot = input_slot(*before, name);
      if (slot < 0 || slot >= node->input_size()) continue;
      const auto tensor = std::ranges::find(graph.initializer(), node->input(slot), &onnx::TensorProto::name);
      require(tensor != graph.initializer().end());
      const TensorPtr held = from_proto(*tensor);
      set_attribute(
          *node, name,
          declared.type == onnx::AttributeProto::INTS ? AttributeValue(held->to_ints()) : held->to_doubles().at(0));
    }
    while (node->input_size() > after->max_input()) node->mutable_input()->RemoveLast();
  }
  set_opset(trial.model, to);
}

}  // namespace

void set_opset(onnx::ModelProto& model, int opset) {
  erase_where(*model.mutable_opset_import(), [](const auto& import) { return import.domain().empty(); });
  auto& import = *model.add_opset_import();
  import.set_domain("");
  import.set_version(opset);
  model.set_ir_version(opset < 21 ? 9 : 11);
}

Mutations value_mutations() {
  return {change_attribute,
          change_attribute,
          change_attribute,
          change_constant,
          change_constant,
          change_constant,
          change_dims,
          change_dims,
          change_dims,
          change_float_type,
          change_opset,
          unfreeze,
          freeze};
}

}  // namespace onnxslim::fuzz
