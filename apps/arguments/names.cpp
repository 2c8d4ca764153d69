#include "apps/arguments/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/error.h"
#include "lib/suggest.h"
#include "passes/expand_ops.h"
#include "passes/passes.h"
#include "patterns/pattern.h"
#include "shape_inference/registry.h"

namespace onnxslim {
namespace {

std::string folded(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
  return key;
}

const std::string* find_name(const Words& names, std::string_view typed) {
  auto found = std::ranges::find(names, typed);
  if (found == names.end()) found = std::ranges::find(names, folded(typed), folded);
  return found == names.end() ? nullptr : &*found;
}

std::vector<std::string_view> pattern_names() {
  std::vector<std::string_view> names;
  for (const Pattern& pattern : all_patterns()) names.push_back(pattern.name);
  return names;
}

}  // namespace

const std::vector<Alias>& onnxslim_aliases() {
  static const std::vector<Alias> kAliases = {
      {"constant_folding", {"ConstantFolding", "ShapeCode"}},
      {"graph_fusion", pattern_names()},
      {"dead_node_elimination", {"DeadCode"}},
      {"subexpression_elimination", {"CommonSubexpressions"}},
      {"weight_tying", {"DuplicateWeights"}},
      {"EliminationConcat", {"Identity", "NestedConcat"}},
      {"EliminationReshape", {"IdleView", "ViewOfView", "LayoutChain"}},
      {"EliminationReshapeAs", {"IdleView", "ConstantReshapeTarget", "ShapeCode", "SinkViews"}},
      {"EliminationSlice", {"IdleSlice", "SliceChain"}},
      {"EliminationTranspose", {"TransposeTranspose", "LayoutChain", "SinkTransposes"}},
      {"EliminationTransposeAsReshape", {"TransposeEqualReshape", "LayoutChain"}},
      {"EliminationTransposeViewTranspose", {"TransposeReshapeTranspose", "SwapUnsqueezeTranspose", "LayoutChain"}},
      {"EliminationUnsqueeze", {"LeadingUnitAxes", "ViewOfView", "LayoutChain"}},
      {"FusionConcatReshape", {"ConstantReshapeTarget", "ShapeCode"}},
      {"FusionConvAdd", {"AffineIntoProducer"}},
      {"FusionConvBN", {"AffineIntoProducer"}},
      {"FusionConvMul", {"AffineIntoProducer"}},
      {"FusionConvTransposeAdd", {"AffineIntoProducer"}},
      {"FusionConvTransposeBN", {"AffineIntoProducer"}},
      {"FusionConvTransposeMul", {"AffineIntoProducer"}},
      {"FusionGemm", {"Gemm"}},
      {"FusionGemmAdd", {"AffineIntoProducer"}},
      {"FusionGemmMul", {"AffineIntoProducer"}},
      {"FusionPadConv", {"PadIntoWindow"}},
      {"FusionReduce", {"ViewOfReduction"}},
  };
  return kAliases;
}

Words all_rewrite_names() {
  Words names;
  for (const std::string_view name : pattern_names()) names.emplace_back(name);
  for (const Pass& pass : all_passes()) names.emplace_back(pass.name);
  return names;
}

Words rewrites_named(const Words& words) {
  if (words.empty()) return {};
  Words names;
  for (const Alias& alias : onnxslim_aliases()) names.emplace_back(alias.name);
  names.append_range(all_rewrite_names());

  Words rewrites;
  for (const std::string& typed : split_list(words)) {
    const std::string* name = find_name(names, typed);
    if (name == nullptr) throw Error("no pattern or pass is named '" + typed + "'" + suggestion(typed, names));
    const auto alias = std::ranges::find(onnxslim_aliases(), *name, &Alias::name);
    if (alias == onnxslim_aliases().end()) {
      rewrites.push_back(*name);
    } else {
      for (const std::string_view rewrite : alias->rewrites) rewrites.emplace_back(rewrite);
    }
  }
  return rewrites;
}

Words qualified_operators_named(const Words& words) {
  if (words.empty()) return {};
  Words known;
  for (size_t index = 0; index < kStandardOpCount; ++index) known.emplace_back(info_of(static_cast<Op>(index)).name);
  for (const Rule& rule : all_rules()) known.emplace_back(rule.type);

  Words types;
  for (const std::string& typed : split_list(words)) {
    const auto is_near = [&](const std::string& name) { return edit_distance(typed, name) <= 2 + (typed.size() / 16); };
    if (const size_t joint = typed.find_last_of(".:"); joint != std::string::npos) {
      const std::string domain = typed.substr(0, typed.find_last_not_of(".:", joint) + 1);
      types.push_back((domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + typed.substr(joint + 1));
    } else if (const std::string* name = find_name(known, typed)) {
      types.push_back(*name);
    } else if (std::ranges::any_of(known, is_near)) {
      throw Error(
          fmt::format("unknown operator '{0}' (write a vendor's as DOMAIN.{0}){1}", typed, suggestion(typed, known)));
    } else {
      types.push_back(typed);
    }
  }
  return types;
}

std::string without_domain(const std::string& type) { return type.substr(type.rfind('.') + 1); }

Words operators_named(const Words& words) {
  Words types = qualified_operators_named(words);
  std::ranges::transform(types, types.begin(), without_domain);
  return types;
}

Words expandable_operators_named(const Words& words) {
  Words types = operators_named(words);
  for (const std::string& type : types) {
    if (!is_expandable(type)) throw Error("there is no definition to write '" + type + "' out as");
  }
  return types;
}

Words fusable_operators_named(const Words& words) {
  Words types;
  for (const std::string& typed : split_list(words)) {
    Words fusable;
    for (const Pattern& pattern : all_patterns()) {
      if (pattern.fuses != Op::Other) fusable.emplace_back(info_of(pattern.fuses).name);
    }
    const std::string* name = find_name(fusable, typed);
    if (name == nullptr) throw Error("no pattern fuses '" + typed + "'" + suggestion(typed, fusable));
    types.push_back(*name);
  }
  return types;
}

}  // namespace onnxslim
