#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/ir/tensor.h"
#include "lib/ir/type.h"

// ONNX Runtime, opened on first use. Every failure is an Error with the runtime's message on one line.
namespace onnxslim {

/// What goes into a model or comes out of it. An optional that has an element is that element.
struct RuntimeValue {
  RuntimeValue() = default;
  RuntimeValue(TensorPtr held) : kind(TypeKind::Tensor), tensor(std::move(held)) {}

  TypeKind kind = TypeKind::Optional;  // Tensor, Sequence, Map, or Optional for an empty one.
  TensorPtr tensor;
  std::vector<RuntimeValue> items;  // A sequence's elements, or a map's keys and its values as two tensors.
};

using Feed = std::map<std::string, RuntimeValue>;
using Results = std::vector<RuntimeValue>;

struct RuntimeOptions {
  bool optimize = false;  // The runtime's own graph rewrites.
  int threads = 1;        // 0 for all cores.
  std::vector<std::string> custom_op_libraries;
};

class RuntimeSession {
 public:
  /// From a serialized ModelProto.
  static RuntimeSession from_bytes(std::string_view model, const RuntimeOptions& options = {});
  static RuntimeSession from_file(const std::string& path, const RuntimeOptions& options = {});

  const std::vector<std::string>& output_names() const;
  /// Every output, in the model's order. Some kernels kill the process on odd inputs: see run_isolated.
  Results run(const Feed& feed) const;

 private:
  struct State;
  explicit RuntimeSession(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Opens the library now, so that the children of run_isolated need not each do so.
void open_runtime();

/// Runs `work` in a child process and returns its result; nothing else that it does is seen here.
/// An exception or a crash in the child becomes an Error. Make the sessions that it runs inside it, or with one thread.
std::string run_isolated(const std::function<std::string()>& work);
Results results_isolated(const std::function<Results()>& work);

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-4;
};

struct Comparison {
  std::string mismatch;  // Empty if they agree; else the worst difference, as in "element 3 is 1.5, not 1".
  double largest_error = 0;

  bool agrees() const { return mismatch.empty(); }
};

/// Floats agree within `absolute + relative * |expected|`, and NaN with NaN. All else must be equal.
Comparison compare(const RuntimeValue& expected, const RuntimeValue& actual, const Tolerance& tolerance = {});

}  // namespace onnxslim
