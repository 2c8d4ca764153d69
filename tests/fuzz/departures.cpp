#include "tests/fuzz/departures.h"

#include <cmath>
#include <ranges>

#include "lib/ops/parameters.h"
#include "tests/fuzz/schemas.h"
#include "tests/fuzz/watch.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

constexpr double kLargestFloat16 = 65504;

bool is_one_of(const Step& step, const std::string& ops) {
  return std::ranges::contains(test::split(ops), step.node.op_type());
}

bool is_empty(const TensorPtr& tensor) { return tensor && tensor->count() == 0; }

bool any_element(std::span<const TensorPtr> tensors, const std::function<bool(double)>& test) {
  return std::ranges::any_of(tensors, [&](const TensorPtr& tensor) {
    return tensor && is_float(tensor->dtype) && std::ranges::any_of(tensor->to_doubles(), test);
  });
}

bool is_not_finite(double number) { return !std::isfinite(number); }

bool casts(const Step& step, bool (*from)(DType), bool (*to)(DType)) {
  return is_one_of(step, "Cast CastLike") && step.inputs[0] && step.outputs[0] && from(step.inputs[0]->dtype) &&
         to(step.outputs[0]->dtype);
}

// Inputs that the specification forbids and the runtime does not check.

bool fails_shape_inference(const Step& step) {
  try {
    const bool has_empty = std::ranges::any_of(step.inputs, is_empty) || std::ranges::any_of(step.outputs, is_empty);
    // Slimming knows that the two disagree on these, and must be right all the same.
    const bool is_known = is_one_of(step, "AveragePool ConvTranspose LpPool MaxPool Resize Slice Squeeze Upsample");
    return !has_inferred_shapes(step.node, step.opset, step.inputs, step.outputs) && (has_empty || !is_known);
  } catch (const std::exception&) {
    return true;
  }
}

bool has_misfit_parameter(const Step& step) {
  if (is_one_of(step, "Conv ConvTranspose"))
    return step.input(2) && step.input(2)->dims != Ints{step.outputs[0]->dims.at(1)};
  if (is_one_of(step, "Expand")) return step.input(1) && step.input(1)->dims.size() != 1;
  if (is_one_of(step, "Dropout"))
    return std::ranges::any_of(step.node.attribute(),
                               [](const auto& ratio) { return ratio.f() < 0 || ratio.f() >= 1; });
  if (is_one_of(step, "PRelu")) return step.input(0) && step.input(0)->dims != step.outputs[0]->dims;
  return is_one_of(step, "LayerNormalization RMSNormalization") && !is_empty(step.inputs[0]) &&
         std::ranges::any_of(step.inputs, is_empty);
}

bool misdeclares_rank(const Step& step) {
  if (!is_one_of(step, "Loop Scan") || step.opset < 9) return false;
  const auto attribute = [&](std::string_view name) {
    return *std::ranges::find(step.node.attribute(), name, &onnx::AttributeProto::name);
  };
  const bool scans = step.node.op_type() == "Scan";
  const size_t states = step.inputs.size() - (scans ? attribute("num_scan_inputs").i() : 0);
  const onnx::GraphProto body = attribute("body").g();
  return std::ranges::any_of(std::views::iota(scans ? 0UZ : 2UZ, step.inputs.size()), [&](size_t index) {
    const auto& declared = body.input(static_cast<int>(index)).type().tensor_type();
    return step.input(index) && declared.has_shape() &&
           declared.shape().dim_size() + (index < states ? 0 : 1) != std::ssize(step.input(index)->dims);
  });
}

// Empty tensors.

bool joins_empty_tensor(const Step& step) {
  if (step.node.op_type().contains("Sequence")) return std::ranges::any_of(step.inputs, is_empty);
  if (step.node.op_type() != "Concat" || !step.outputs[0]) return false;
  const Ints& joined = step.outputs[0]->dims;
  const auto axis = normalized_axis(step.node.attribute(0).i(), std::ssize(joined));
  return axis && std::ranges::any_of(step.inputs, [&](const TensorPtr& part) {
           Ints dims = part ? part->dims : joined;
           if (dims.size() == joined.size()) dims[*axis] = joined[*axis];
           return dims != joined;
         });
}

bool stacks_no_rows(const Step& step) {
  const size_t states = std::max<size_t>(step.inputs.size(), 2) - 2;
  return step.node.op_type() == "Loop" && std::ranges::any_of(step.outputs | std::views::drop(states), is_empty);
}

bool sums_no_products(const Step& step) {
  return is_one_of(step, "Conv ConvTranspose Gemm MatMul") && is_empty(step.inputs[0]) && !is_empty(step.outputs[0]);
}

bool reduces_empty_tensor_oddly(const Step& step) {
  const std::string& op = step.node.op_type();
  if ((!op.starts_with("Reduce") && !op.starts_with("Arg")) || !is_empty(step.inputs[0])) return false;
  Ints axes = step.input(1) ? step.input(1)->to_ints() : Ints();
  for (const auto& attribute : step.node.attribute()) {
    if (attribute.name() == "axis") axes.push_back(attribute.i());
    axes.append_range(attribute.ints());
  }
  const auto is_odd = [&](int64_t axis) { return axis < 0 || axis >= std::ssize(step.inputs[0]->dims); };
  return axes.empty() ? has_flag(step.node, "noop_with_empty_axes") : std::ranges::any_of(axes, is_odd);
}

// Numbers that are not finite.

bool orders_nan(const Step& step) {
  return is_one_of(step,
                   "ArgMax ArgMin Clip GlobalMaxPool HardSigmoid HardSwish Hardmax LogSoftmax Max MaxPool Min "
                   "QuantizeLinear ReduceLogSumExp ReduceMax ReduceMin Relu Sign Softmax TopK") &&
         any_element(step.inputs, [](double number) { return std::isnan(number); });
}

bool swallows_nan(const Step& step) {
  const auto count = [](const Tensor& tensor) {
    return std::ranges::count_if(tensor.to_doubles(), [](double number) { return std::isnan(number); });
  };
  return is_one_of(step, "Celu Elu Erf Exp Gelu Mish Selu Sigmoid Softplus Swish Tanh") && step.input(0) &&
         count(*step.outputs[0]) < count(*step.input(0));
}

bool saturates(const Step& step) {
  if (casts(step, is_float, is_integer))
    return any_element(step.inputs, [](double number) { return !(std::abs(number) < 0x1p31); });
  const auto has_bound = [&](size_t index, double bound) {
    return step.input(index) && step.input(index)->uniform_value() == bound;
  };
  if (is_one_of(step, "Clip") && (has_bound(1, INFINITY) || has_bound(2, -INFINITY))) return true;
  return is_one_of(step, "Clip GlobalMaxPool MaxPool ReduceLogSumExp") &&
         any_element(std::span(step.inputs).first(1), is_not_finite);
}

bool overflows(const Step& step) {
  if (is_one_of(step, "Add Conv Gemm MatMul Mul Sub") && any_element(step.outputs, is_not_finite) &&
      !any_element(step.inputs, is_not_finite))
    return true;
  if (!step.gives_float16 && step.node.op_type() != "Exp") return false;
  const auto is_beyond = [&](double number) {
    return std::isinf(number) || (step.gives_float16 && std::abs(number) > kLargestFloat16);
  };
  return any_element(step.outputs, is_beyond);
}

// Rounding that random errors seldom imitate, as it would have to hit one number exactly.

double rounding_error_in(const Tensor& tensor) { return bit_width(tensor.dtype) == 16 ? 2e-3 : 1e-6; }

bool divides_by_rounding_error(const Step& step) {
  return is_one_of(step, "Div Reciprocal") && any_element(std::span(step.inputs).last(1), [&](double number) {
           return (number != 0 || std::signbit(number)) && std::abs(number) < rounding_error_in(*step.inputs.back());
         });
}

bool equates_near_numbers(const Step& step) {
  if (!is_one_of(step, "Equal") || !step.input(1)) return false;
  const std::vector<double> others = step.input(1)->to_doubles();
  return any_element(std::span(step.inputs).first(1), [&](double number) {
    const double near = rounding_error_in(*step.input(0)) * (1 + std::abs(number));
    return std::ranges::any_of(others,
                               [&](double other) { return other != number && std::abs(other - number) < near; });
  });
}

// Single kernels.

bool masks_single_query(const Step& step) {
  return has_flag(step.node, "is_causal") && step.input(0) && step.input(0)->dims.end()[-2] == 1;
}

bool masks_infinity(const Step& step) {
  return is_one_of(step, "Attention") && any_element(std::span(step.inputs).first(3), is_not_finite);
}

bool scales_zero_by_infinity(const Step& step) {
  const bool interpolates =
      is_one_of(step, "Resize Upsample") && std::ranges::any_of(step.node.attribute(), [](const auto& mode) {
        return mode.s().contains("linear") || mode.s() == "cubic";
      });
  return (interpolates && any_element(std::span(step.inputs).first(1), is_not_finite)) ||
         (is_one_of(step, "PRelu") && any_element(std::span(step.inputs).subspan(1), is_not_finite));
}

bool takes_log_of_integers(const Step& step) {
  return step.node.op_type().starts_with("ReduceLog") && step.outputs[0] && is_integer(step.outputs[0]->dtype);
}

bool pads_from_outside(const Step& step) {
  const auto has_mode = [&](std::string_view mode) {
    return std::ranges::contains(step.node.attribute(), mode, &onnx::AttributeProto::s);
  };
  if (step.node.op_type() != "Pad" || !step.input(0) || !(has_mode("wrap") || has_mode("reflect"))) return false;
  if (is_empty(step.inputs[0]) || !step.input(1)) return is_empty(step.inputs[0]);
  const Ints& dims = step.input(0)->dims;
  const Ints amounts = step.input(1)->to_ints();
  return std::ranges::any_of(std::views::iota(0UZ, amounts.size()), [&](size_t index) {
    const size_t entry = index % (amounts.size() / 2);
    const int64_t axis = step.input(3) ? step.input(3)->to_ints().at(entry) : static_cast<int64_t>(entry);
    return amounts[index] > dims.at(axis < 0 ? axis + dims.size() : axis) - (has_mode("reflect") ? 1 : 0);
  });
}

struct Departure {
  bool (*happens_in)(const Step&);
  std::string_view description;
};

constexpr auto kDepartures = std::to_array<Departure>({
    {has_misfit_parameter, "the runtime does not check a parameter that does not fit"},
    {misdeclares_rank, "a body declares another rank than it is given"},
    {joins_empty_tensor, "the runtime joins an empty tensor to any other"},
    {stacks_no_rows, "the runtime takes the shape of no rows from what a Loop's body declares"},
    {sums_no_products, "the runtime leaves a sum of no products unset"},
    {reduces_empty_tensor_oddly, "the runtime mistakes the axes when it reduces an empty tensor"},
    {orders_nan, "ONNX does not say how NaN is ordered"},
    {swallows_nan, "the runtime's approximation of a function turns NaN into a number"},
    {saturates, "a number is out of the range of a kernel that saturates"},
    {overflows, "the original overflows"},
    {divides_by_rounding_error, "the original divides by a rounding error, or by -0"},
    {equates_near_numbers, "the original compares numbers that differ by a rounding error"},
    {masks_single_query, "the runtime never masks a single query"},
    {masks_infinity, "the runtime's Attention hides a masked score that is not finite"},
    {scales_zero_by_infinity, "a kernel may or may not multiply 0 by a number that is not finite"},
    {takes_log_of_integers, "the runtime rounds each step of a logarithm of integers"},
    {pads_from_outside, "the runtime reads past a tensor that is too short to wrap or reflect"},
    {fails_shape_inference, "the shapes around a node in the runtime are not those that libonnx allows"},
});

}  // namespace

std::string_view departure_in(const onnx::ModelProto& model, const Run& run) {
  std::string_view found;
  bool has_truncated_to_zero = false;
  bool casts_to_bool = false;
  watch(model, run, [&](const Step& step) {
    for (const auto& [happens_in, description] : kDepartures) {
      if (found.empty() && happens_in(step)) found = description;
    }
    has_truncated_to_zero |= casts(step, is_float, is_integer) && any_element(step.inputs, [](double number) {
                               return number != 0 && std::abs(number) < 1;
                             });
    casts_to_bool |= casts(step, is_numeric, [](DType dtype) { return dtype == DType::Bool; });
  });
  return has_truncated_to_zero && casts_to_bool ? "the runtime skips a Cast to integer before a Cast to bool" : found;
}

}  // namespace onnxslim::fuzz
