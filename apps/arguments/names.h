#pragma once

#include "apps/arguments/values.h"

// Names of rewrites and operators, in any letter case. Each function throws Error for one that it does not know.
namespace onnxslim {

struct Alias {
  std::string_view name;
  std::vector<std::string_view> rewrites;
};

/// onnxslim's optimizations and patterns, with the rewrites of ours that do their work.
const std::vector<Alias>& onnxslim_aliases();

/// Every pattern and pass.
Words all_rewrite_names();

/// The patterns and passes that these names, ours or onnxslim's, stand for.
Words rewrites_named(const Words& words);

/// Operator types, as "Conv" or "com.microsoft.Gelu". A bare name that is near no standard one is taken for a vendor's.
Words qualified_operators_named(const Words& words);
std::string without_domain(const std::string& type);

/// The same without their domains.
Words operators_named(const Words& words);

/// The same, of operators that can be written out.
Words expandable_operators_named(const Words& words);

/// The same, of operators that some pattern introduces.
Words fusable_operators_named(const Words& words);

}  // namespace onnxslim
