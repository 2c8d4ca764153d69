#include "apps/requests.h"

#include <algorithm>
#include <utility>

#include "apps/arguments/words.h"
#include "lib/io/npy.h"
#include "lib/suggest.h"
#include "passes/explain.h"

namespace onnxslim {
namespace {

using Names = std::unordered_set<std::string>;

// "input:0" is a name, and "input:0:fp16" a name with a type.
Cut cut_from(const std::string& word, const Names& names) {
  const size_t colon = word.rfind(':');
  if (colon == std::string::npos || names.contains(word)) return {word};
  const std::optional<DType> dtype = parse_dtype(word.substr(colon + 1));
  return dtype ? Cut{word.substr(0, colon), *dtype} : Cut{word};
}

std::vector<Cut> cuts_from(const Words& words, const Names& names) {
  const auto is_name = [&](const std::string& word) { return names.contains(cut_from(word, names).name); };
  const Words items = split_list(words, is_name);
  std::vector<Cut> cuts;
  for (size_t index = 0; index < items.size(); ++index) {
    std::string item = items[index];
    if (item.ends_with(':') && !is_name(item) && index + 1 < items.size()) item += items[++index];
    cuts.push_back(cut_from(item, names));
  }
  return cuts;
}

FoundNames find_among(const Names& names, const Words& words, const std::function<bool(const std::string&)>& is_other) {
  FoundNames found;
  for (const std::string& word : split_list(words, [&](const std::string& text) { return names.contains(text); })) {
    if (names.contains(word) || is_other(word)) {
      found.names.push_back(word);
    } else {
      found.complaints.push_back("no node is named '" + word + "'" + suggestion(word, {names.begin(), names.end()}));
    }
  }
  return found;
}

Names names_of_nodes(const Model& model) {
  Names names;
  for_each_node(model.graph(), [&](const Node& node) {
    names.insert(node.name);
    for (const Value* output : node.outputs) {
      if (output) names.insert(output->name);
    }
  });
  names.erase("");
  return names;
}

}  // namespace

Surgery surgery_for(const Model& model, const Settings& settings) {
  const Names names = settings.cut_inputs.empty() && settings.cut_outputs.empty() ? Names() : value_names(model);
  return {.inputs = cuts_from(settings.cut_inputs, names),
          .outputs = cuts_from(settings.cut_outputs, names),
          .input_shapes = settings.input_shapes,
          .freeze_initializers = settings.freeze_initializers};
}

CheckOptions check_options_for(const Settings& settings) {
  CheckOptions options{.shapes = settings.check_shapes,
                       .rtol = settings.rtol,
                       .atol = settings.atol,
                       .to_half = settings.dtype == DType::Float16};
  // The loader would look for a bare name everywhere but here.
  for (const std::string& library : settings.custom_ops) {
    options.custom_op_libraries.push_back(!library.contains('/') && is_present(library) ? "./" + library : library);
  }
  for (const InputFile& file : settings.check_files) options.values[file.name] = read_npy(file.path);
  return options;
}

FoundNames find_nodes(Model& model, const Words& words) {
  if (words.empty()) return {};
  return find_among(names_of_nodes(model), words, [](const std::string&) { return false; });
}

FoundNames find_nodes_or_operators(Model& model, const Words& words) {
  if (words.empty()) return {};
  Names names = names_of_nodes(model);
  for_each_node(model.graph(), [&](const Node& node) { names.insert(node.type); });
  return find_among(names, words, [&](const std::string& word) {
    return standard_op(word, kNewestOpset) != Op::Other || !nodes_called(model, word).empty();
  });
}

}  // namespace onnxslim
