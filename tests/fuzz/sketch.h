#pragma once

#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "tests/fuzz/trial.h"

namespace onnxslim::fuzz {

/// The usual sizes of dynamic dims in a trial's first run. No static dim is drawn as a multiple of them.
inline constexpr int64_t kSizeOfN = 5;
inline constexpr int64_t kSizeOfM = 7;
inline bool looks_dynamic(int64_t size) { return size != 0 && (size % kSizeOfN == 0 || size % kSizeOfM == 0); }

/// A tensor as it is in the trial's first run. One without a name is an input that is left out.
struct Var {
  std::string name;
  DType dtype = DType::Undefined;
  Ints dims;

  int64_t rank() const { return std::ssize(dims); }
};

/// Becomes an attribute or an input, whichever the operator has by this name in the opset, or else is left out.
struct Parameter {
  std::string name;
  std::variant<std::monostate, int64_t, double, std::string, Ints, Var, onnx::TensorProto> value;
};

/// Adds nodes to a trial's graph, with libonnx to vouch for each. What it rejects is thrown.
class Sketch {
 public:
  Sketch(Trial& trial, Random& source);

  Random& random;
  const int opset;

  /// Applies up to `steps` random recipes.
  void grow(int steps);
  /// Makes outputs of all new values that nothing reads, and of a few others.
  void finish();

  /// An earlier result, most often the last.
  Var recent();
  /// An earlier result or a new input, of this type and these dims.
  Var operand(DType dtype, const Ints& dims);
  Var input(DType dtype, const Ints& dims);
  Var constant(onnx::TensorProto tensor);
  Var filled(DType dtype, const Ints& dims, double value);
  Var weights(DType dtype, const Ints& dims);
  Var ints(const Ints& values) { return constant(make_ints({std::ssize(values)}, values)); }
  Var index(int64_t value) { return constant(make_ints({}, {value})); }
  /// The same axis, counted from either end.
  int64_t spelled(int64_t axis, int64_t rank) { return opset >= 11 && random.percent(35) ? axis - rank : axis; }

  Var op(const std::string& type, const std::vector<Var>& inputs, const std::vector<Parameter>& parameters = {});
  std::vector<Var> ops(int outputs, const std::string& type, const std::vector<Var>& inputs,
                       const std::vector<Parameter>& parameters = {});
  /// Adds a node without asking libonnx, and names its outputs.
  onnx::NodeProto& unchecked(const std::string& type, const std::vector<Var>& inputs, std::vector<Var>& outputs);
  /// States what an int64 tensor holds in the first run, so that shapes can follow from it.
  Var holding(Var var, const Ints& values);

  struct Body {
    onnx::GraphProto graph;
    Var result;
  };
  /// A subgraph of a few random steps that start from `first`. It names and declares the `inputs`.
  Body body(const std::vector<Var*>& inputs, const Var& first);

 private:
  void declare(Var& var);
  void offer(const Var& var);

  Trial& trial_;
  onnx::GraphProto& graph_;
  int first_new_node_ = 0;
  int names_ = 0;
  int depth_ = 0;
  std::vector<Var> results_;
  std::unordered_map<std::string, onnx::TypeProto> types_;
  std::unordered_map<std::string, onnx::TensorProto> known_;
};

/// Adds a few nodes that read `x`, and returns their result.
using Recipe = Var (*)(Sketch& sketch, const Var& x);
using Recipes = std::vector<Recipe>;

/// Other dims for the same number of elements.
Ints regrouped(Random& random, Ints dims);
/// Mostly float, and now and then any numeric type.
DType random_dtype(Random& random);
/// A boolean of one element that depends on dims alone.
Var shape_condition(Sketch& s, const Var& x);

Recipes layout_recipes();
Recipes math_recipes();
Recipes network_recipes();
Recipes shape_recipes();
Recipes flow_recipes();

}  // namespace onnxslim::fuzz
