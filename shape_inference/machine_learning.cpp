#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"
#include "shape_inference/type_algebra.h"

namespace onnxslim {
namespace {

/// A vector of features is one sample.
Dim sample_count(const Context& context) { return context.rank(0) == 1 ? 1 : context.dim(0, 0); }

size_t string_label_count(const Node& node) {
  const auto* labels = node.find<std::vector<std::string>>("classlabels_strings");
  return labels ? labels->size() : 0;
}

DType label_type(const Node& node) { return string_label_count(node) > 0 ? DType::String : DType::Int64; }

void zip_map(Context& context) {
  const Type map{.kind = TypeKind::Map,
                 .dtype = label_type(context.node),
                 .element = std::make_shared<const Type>(Type::tensor(DType::Float, std::nullopt))};
  context.output() = sequence_of(map, sample_count(context));
}

/// How many scores there are for two classes depends on the kind of model and on the runtime.
void classifier(Context& context) {
  const Node& node = context.node;
  const auto classes = static_cast<int64_t>(string_label_count(node) + node.ints_or("classlabels_ints", {}).size() +
                                            node.ints_or("classlabels_int64s", {}).size());
  const bool one_for_each = classes > 2 && node.type != "SVMClassifier";
  context.set(0, label_type(node), Shape{sample_count(context)});
  context.set(1, DType::Float, Shape{sample_count(context), one_for_each ? classes : Dim()});
}

void regressor(Context& context) {
  const int64_t targets = context.node.int_or("n_targets", context.node.int_or("targets", 1));
  context.set(0, DType::Float, Shape{sample_count(context), targets > 0 ? targets : Dim()});
}

void floats_like_input(Context& context) { context.set(0, DType::Float, context.input(0).shape); }

void array_feature_extractor(Context& context) {
  const Dim picked = context.shape(1) ? product(*context.shape(1)) : Dim();
  // From a vector the spec picks a vector, and ONNX Runtime a row.
  context.set(0, context.dtype(0), context.rank(0) > 1 ? shape_with(context, 0, -1, picked) : std::nullopt);
}

void feature_vectorizer(Context& context) {
  Dim width = 0;
  for (const int64_t size : context.node.ints_or("inputdimensions", {})) width = width + size;
  context.set(0, DType::Float, Shape{sample_count(context), provably_positive(width) ? width : Dim()});
}

}  // namespace

Rules machine_learning_rules() {
  return {
      {"ArrayFeatureExtractor", array_feature_extractor, kMlDomain},
      {"Binarizer", like_first_input, kMlDomain},
      {"FeatureVectorizer", feature_vectorizer, kMlDomain},
      {"Imputer", like_first_input, kMlDomain},
      {"LinearClassifier", classifier, kMlDomain},
      {"LinearRegressor", regressor, kMlDomain},
      {"Normalizer", floats_like_input, kMlDomain},
      {"SVMClassifier", classifier, kMlDomain},
      {"SVMRegressor", regressor, kMlDomain},
      {"Scaler", floats_like_input, kMlDomain},
      {"TreeEnsembleClassifier", classifier, kMlDomain},
      {"TreeEnsembleRegressor", regressor, kMlDomain},
      {"ZipMap", zip_map, kMlDomain},
  };
}

}  // namespace onnxslim
