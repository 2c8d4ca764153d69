#include "passes/check/feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <unordered_set>

#include "lib/error.h"
#include "lib/eval/arrays.h"
#include "lib/ops/parameters.h"
#include "passes/check/sizes.h"

namespace onnxslim {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 29;

// What the graph does with an integer input.
struct IntegerUse {
  std::optional<int64_t> table_size;  // Of the smallest table that it indexes.
  std::optional<double> compared_with;
};

bool passes_elements_on(const Use& use) {
  constexpr auto kFromFirstInput = std::to_array(
      {Op::Cast, Op::Identity, Op::Slice, Op::Split, Op::Expand, Op::Tile, Op::Transpose, Op::Gather, Op::Pad});
  const Op op = use.node->op;
  if (op == Op::Concat || (op == Op::Where && use.index > 0)) return true;
  return use.index == 0 && (is_view(*use.node) || std::ranges::contains(kFromFirstInput, op));
}

std::optional<int64_t> table_size(const Use& use) {
  const Node& node = *use.node;
  const bool indexes = node.op == Op::Gather || node.op == Op::GatherElements || node.type == "GatherBlockQuantized";
  const std::optional<int64_t> axis = indexes && use.index == 1 ? axis_of(node, 0) : std::nullopt;
  return axis ? (*node.input(0)->shape())[*axis].constant() : std::nullopt;
}

IntegerUse use_of(const Value& input) {
  IntegerUse found;
  std::unordered_set<const Value*> seen;
  for (std::vector<const Value*> pending = {&input}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    for (const Use& use : value->uses()) {
      if (const auto size = table_size(use)) found.table_size = std::min(*size, found.table_size.value_or(*size));
      if (use.node->op == Op::Equal) found.compared_with = scalar_in(use.node->input(1 - use.index));
      if (passes_elements_on(use)) pending.append_range(use.node->outputs);
    }
  }
  return found;
}

class Generator {
 public:
  explicit Generator(size_t attempt) : attempt_(attempt), random_(attempt) {}

  RuntimeValue value_for(const GraphInput& input, const DeclaredType& type) {
    if (type.kind == TypeKind::Optional && !type.element.empty()) return value_for(input, type.element.front());
    if (type.kind == TypeKind::Sequence && !type.element.empty()) {
      RuntimeValue sequence;
      sequence.kind = TypeKind::Sequence;
      sequence.items = {value_for(input, type.element.front()), value_for(input, type.element.front())};
      return sequence;
    }
    Shape shape;
    for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>(1))) {
      shape.emplace_back(dim.value.value_or(-1) < 0 ? 2 : *dim.value);
    }
    const int64_t count = product(shape).constant().value_or(Interval::kMax);
    if (type.kind != TypeKind::Tensor || count > kMostElements ||
        (!is_numeric(type.dtype) && type.dtype != DType::String)) {
      throw Error(
          fmt::format("--model-check cannot make up input '{}', which is {}", input.port.name, to_string(type)));
    }
    const Ints dims = *constants_of(shape);
    if (type.dtype == DType::String) return strings(dims, count);
    std::vector<double> numbers(count);
    if (is_float(type.dtype)) {
      fill_floats(numbers);
    } else {
      fill_integers(numbers, dims, type.dtype, use_of(*input.value));
    }
    return tensor_from_doubles(type.dtype, dims, numbers);
  }

 private:
  double below(int64_t limit) { return static_cast<double>(random_() % std::max<uint64_t>(limit, 1)); }

  TensorPtr strings(const Ints& dims, int64_t count) {
    Tensor tensor{.dtype = DType::String, .dims = dims};
    for (int64_t index = 0; index < count; ++index) tensor.strings.push_back(fmt::to_string(below(4)));
    return std::make_shared<const Tensor>(std::move(tensor));
  }

  // They are exact in float16. Every other run has only positive ones, which a Log or a Sqrt needs to say anything.
  void fill_floats(std::vector<double>& numbers) {
    constexpr int64_t kSteps = 2048;
    for (double& number : numbers) {
      number = (below(kSteps) + 1) / kSteps;
      // One number is often a speed or a temperature, and dividing by a small one can make a run take minutes.
      if (numbers.size() == 1) number = std::max(number, 1 - number);
      if (attempt_ % 2 == 0 && below(2) == 0) number = -number;
    }
  }

  void fill_integers(std::vector<double>& numbers, const Ints& dims, DType dtype, const IntegerUse& use) {
    if (attempt_ >= kVariedAttempts && !use.compared_with) {
      std::ranges::fill(numbers, attempt_ == kAllAttempts - 2 ? 0 : 1);  // The usual values have failed.
    } else if (use.table_size || (bit_width(dtype) == 8 && dtype != DType::Bool)) {
      const int64_t type_limit = int64_t{1} << std::min(bit_width(dtype) - (is_unsigned(dtype) ? 0 : 1), 31);
      for (double& number : numbers) number = below(std::min(use.table_size.value_or(type_limit), type_limit));
    } else if (numbers.size() == 1) {  // A switch: both ways get a run.
      const double on = dtype == DType::Bool ? 1 : use.compared_with.value_or(2);
      numbers[0] = attempt_ != 1 ? on : static_cast<double>(on != 1);
    } else {  // A mask, as likely as not: no row is all zeros.
      for (size_t index = 0; index < numbers.size(); ++index) numbers[index] = index % dims.back() == 0 || below(4) > 0;
    }
  }

  size_t attempt_;
  std::mt19937_64 random_;
};

TensorPtr fitted_to(const GraphInput& input, const TensorPtr& tensor) {
  const DType dtype = input.port.type.dtype;
  if (tensor->dtype == dtype) return tensor;
  if (!is_numeric(dtype) || !is_numeric(tensor->dtype) ||
      (!is_float(dtype) && converted(tensor, dtype)->to_doubles() != tensor->to_doubles())) {
    throw Error(fmt::format("input '{}' is {}, which cannot hold the {} values given for it", input.port.name,
                            name_of(dtype), name_of(tensor->dtype)));
  }
  return converted(tensor, dtype);
}

// A size given for one input goes for the dims of the same name in the others.
void spread_named_sizes(const std::vector<GraphInput>& declared, Graph& graph) {
  std::map<std::string, DeclaredDim> sizes;
  for (const bool collecting : {true, false}) {
    for (size_t index = 0; index < declared.size(); ++index) {
      const auto& names = declared[index].port.type.shape;
      for (size_t axis = 0; names && axis < names->size(); ++axis) {
        const std::string& name = (*names)[axis].name;
        DeclaredDim& dim = (*graph.inputs[index].port.type.shape)[axis];
        if (collecting && dim.value && !name.empty()) sizes.emplace(name, dim);
        if (!collecting && !dim.value && sizes.contains(name)) dim = sizes.at(name);
      }
    }
  }
}

}  // namespace

Trial make_trial(Model& model, const CheckOptions& options, size_t attempt) {
  Graph& graph = model.graph();
  const std::vector<GraphInput> declared = graph.inputs;
  Trial trial;
  std::vector<InputShape> shapes = options.shapes;
  for (const auto& [name, tensor] : options.values) {
    const GraphInput& input = input_named(graph, name);
    trial.feed[input.port.name] = fitted_to(input, tensor);
    InputShape& shape = shapes.emplace_back(input.port.name);
    for (const int64_t size : tensor->dims) shape.dims.push_back({.value = size});
  }
  declare_input_shapes(graph, shapes);
  spread_named_sizes(declared, graph);
  trial.sizes = choose_sizes(model, attempt);

  Generator generator(attempt);
  for (const GraphInput& input : graph.inputs) {
    if (input.default_value || trial.feed.contains(input.port.name)) continue;
    trial.feed[input.port.name] = generator.value_for(input, input.port.type);
  }
  graph.inputs = declared;
  model.forget_inference();
  return trial;
}

}  // namespace onnxslim
