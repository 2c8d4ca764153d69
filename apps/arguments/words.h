#pragma once

#include <string>
#include <vector>

#include "apps/settings.h"

// What a command line means beyond its grammar.
namespace onnxslim {

struct Flag {
  std::string name;  // With its dashes.
  bool takes_value = false;
  bool takes_list = false;
};

struct SortedWords {
  Words flags;  // Each under its full name, with its values.
  Words paths;
};

/// Completes abbreviated flags, and finds IN and OUT even right after a list. Throws Error for an unknown flag.
SortedWords sort_words(const Words& arguments, const std::vector<Flag>& flags);

/// Fills in the inputs and the output. Throws Error for a wrong number of paths, or a report that would replace one.
void assign_paths(const Words& paths, Settings& settings);

bool is_present(const std::string& path);
bool has_model_extension(const std::string& path);

}  // namespace onnxslim
