#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/ir/model.h"

// Which float values and nodes float16 would spoil. It has 11 bits of precision, and ends at 65504.
namespace onnxslim {

inline constexpr double kLargestHalf = 65504;

enum class Origin : uint8_t {
  Fixed,       // Small constants, flags, sines.
  Count,       // Sizes and positions, which must stay exact past 2048.
  Activation,  // Anything that an input or a weight went into.
};

enum class Reach : uint8_t {
  Half,
  Inverse,  // One over something: the factor of a normalization.
  Wide,     // A square, a sum, a mask of huge numbers, or a divisor that a tiny epsilon guards.
};

struct Need {
  Origin origin = Origin::Fixed;
  Reach reach = Reach::Half;

  bool fits_half() const { return origin != Origin::Count && reach == Reach::Half; }
  bool operator==(const Need&) const = default;
};

class Needs {
 public:
  explicit Needs(const Model& model) : needs_(model.value_id_limit()), peaks_(model.value_id_limit()) {}

  /// Of a constant, this reads it all, once.
  Need of(const Value& value);
  void set(const Value& value, Need need) { needs_[value.id] = need; }

  /// Sets the needs of a node's outputs from those of its inputs. Returns whether the node can run in float16.
  bool judge(const Node& node);

 private:
  struct Operands;
  Operands operands_of(const Node& node);
  Reach reach_of(const Node& node, const Operands& operands);
  double peak_of(const Value& constant);

  std::vector<Need> needs_;
  std::vector<std::optional<double>> peaks_;
};

/// Whether a float tensor has a finite element that float16 does not reach.
bool exceeds_half(const Tensor& tensor);

}  // namespace onnxslim
