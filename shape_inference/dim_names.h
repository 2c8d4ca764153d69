#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "lib/dim/dim_table.h"
#include "lib/ir/model.h"

namespace onnxslim {

/// Whether a declared dim name only says "unknown".
bool is_placeholder_name(std::string name);

/// Names the symbolic dims of an inferred model: one name for equal dims, and never one for two that may differ.
/// The dims of the inputs keep their names, those of the outputs get plain ones, and the rest are spelt out if short.
class DimNames {
 public:
  /// The facts of the main graph must be in force.
  explicit DimNames(Model& model);

  /// `dim` is symbolic and resolved.
  const std::string& name_of(Dim dim);
  /// Whether inputs have dims of this name, and `dim` differs from them all.
  bool differs_from_inputs_named(const std::string& name, Dim dim) const;

 private:
  void name_port(const Port& port, const Value* value, bool is_input, bool may_invent);
  void reserve_names(const DeclaredType& type);
  std::string unused_name(const std::string& wish);
  std::string spell(Dim dim);

  DimTable& table_;
  DimTable spelling_;  // The same symbols under their final names.
  std::unordered_map<Dim, std::string, DimHash> names_;
  std::unordered_multimap<std::string, Dim> input_dims_;
  std::unordered_set<std::string> given_;
  std::unordered_set<std::string> reserved_;
  int numbered_ = 0;
};

}  // namespace onnxslim
