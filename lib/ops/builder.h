#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lib/ir/node.h"
#include "lib/ops/parameters.h"

namespace onnxslim {

using Values = std::vector<Value*>;

/// Makes nodes, spelt as the model's opset wants them. A subclass says where they go.
class Builder {
 public:
  explicit Builder(int opset) : opset_(opset) {}
  virtual ~Builder() = default;

  int opset() const { return opset_; }
  bool has(Op op) const { return exists_at(op, opset_); }

  virtual Values add_node(Op op, Values inputs, Attributes attributes, size_t output_count) = 0;
  virtual Value* constant(TensorPtr tensor) = 0;

  Value* add(Op op, Values inputs, Attributes attributes = {});
  /// An int64 list.
  Value* ints(const Ints& values);
  Value* scalar(DType dtype, double value);

  // Each of these returns `x` itself where the node would do nothing.
  Value* cast(Value* x, DType to);
  Value* transpose(Value* x, const Ints& perm);
  Value* squeeze(Value* x, const Ints& axes);
  Value* unsqueeze(Value* x, const Ints& axes);
  /// The bounds are numbers.
  Value* slice(Value* x, std::span<const SliceAxis> axes);
  Value* concat(Values parts, int64_t axis);

  Value* gather(Value* x, Value* indices, int64_t axis);
  Values split(Value* x, int64_t axis, const Ints& sizes);
  /// `op` is a Reduce operator, and there is at least one axis.
  Value* reduce(Op op, Value* x, const Reduction& reduction);
  Value* clip(Value* x, const ClipBounds& bounds);
  /// Fills with zeros.
  Value* pad(Value* x, const Ints& amounts);

 private:
  Values add_with_list(Op op, Value* x, std::string_view name, const Ints& list, int input_since, Attributes attributes,
                       size_t output_count = 1);

  int opset_;
};

}  // namespace onnxslim
