#pragma once

#include "apps/settings.h"
#include "passes/check/model_check.h"
#include "passes/surgery.h"

// The flags whose meaning depends on the names in a model. Each function throws Error.
namespace onnxslim {

Surgery surgery_for(const Model& model, const Settings& settings);

/// Reads the .npy files.
CheckOptions check_options_for(const Settings& settings);

struct FoundNames {
  Words names;
  Words complaints;  // One for each word that names nothing, with the nearest real names.
};

/// The names of the nodes that the words stand for: a node's own, or that of one of its outputs.
FoundNames find_nodes(Model& model, const Words& words);

/// The words as names of nodes, of their outputs or of operator types.
FoundNames find_nodes_or_operators(Model& model, const Words& words);

}  // namespace onnxslim
