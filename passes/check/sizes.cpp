#include "passes/check/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "lib/dim/expression.h"
#include "shape_inference/inference.h"

namespace onnxslim {
namespace {

// First guesses. Dims of one role take the sizes in turn, so that a rewrite that confuses two of them shows.
struct Guess {
  int64_t batch;
  std::array<int64_t, 3> length;
  std::array<int64_t, 3> image;
};
constexpr std::array<Guess, kAllAttempts> kGuesses = {{
    {2, {7, 5, 4}, {64, 96, 32}},
    {1, {1, 1, 1}, {128, 64, 32}},
    {3, {12, 16, 9}, {32, 32, 32}},
    // A mask often has the length of past and present together, which only the indices into it tell.
    {2, {7, 11, 4}, {64, 64, 64}},
    {2, {11, 7, 4}, {128, 128, 32}},
    {2, {7, 4, 11}, {224, 224, 16}},
    {1, {1, 6, 5}, {96, 96, 96}},
    {1, {6, 1, 5}, {160, 160, 16}},
    {1, {1, 5, 6}, {192, 192, 16}},
    {2, {8, 8, 8}, {256, 256, 16}},
    {2, {512, 512, 512}, {384, 384, 16}},
    {1, {64, 64, 64}, {224, 224, 16}},
    {1, {512, 512, 512}, {512, 512, 64}},
    {2, {2, 2, 2}, {640, 640, 64}},
    {1, {16000, 8, 8}, {8, 8, 8}},
}};
// 1 comes last, as it broadcasts with anything and so tests least.
constexpr auto kCommonSizes =
    std::to_array<int64_t>({2, 3, 4, 8, 16, 32, 64, 128, 224, 256, 384, 512, 640, 1024, 4096, 16000, 1});
constexpr int kMostInferences = 300;
constexpr double kMostElements = 1 << 25;
constexpr int64_t kFits = Interval::kMax;

// Input dims that take one size.
struct Unknown {
  std::string label;
  std::vector<DeclaredDim*> dims;
  Dim inferred;
  bool is_batch = false;
  bool is_image = false;
};

bool has_convolution(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || node.type.contains("Conv"); });
  return found;
}

std::vector<Unknown> unknowns_of(Graph& graph) {
  const bool convolves = has_convolution(graph);
  std::vector<Unknown> unknowns;
  for (GraphInput& input : graph.inputs) {
    if (input.default_value || !input.port.type.shape || !input.value->shape()) continue;
    std::vector<DeclaredDim>& dims = *input.port.type.shape;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].value.value_or(-1) >= 0) continue;
      const Dim inferred = (*input.value->shape())[axis];
      const Atom* atom = as_atom(inferred);
      const std::string label = atom && atom->name_is_hint ? atom->name : fmt::format("{}[{}]", input.port.name, axis);
      auto same = std::ranges::find_if(
          unknowns, [&](const Unknown& other) { return other.label == label || other.inferred == inferred; });
      if (same == unknowns.end()) {
        same = unknowns.insert(
            same, {.label = label,
                   .inferred = inferred,
                   .is_batch = axis == 0,
                   .is_image = convolves && (dims.size() >= 4 || (dims.size() == 3 && dims[0].value == 3))});
      }
      same->dims.push_back(&dims[axis]);
    }
  }
  return unknowns;
}

// Free dims are guessed within their inferred bounds, and those that inference has tied to them are computed.
Ints first_guess(const std::vector<Unknown>& unknowns, const Guess& guess) {
  Ints sizes;
  size_t lengths = 0;
  size_t sides = 0;
  for (const Unknown& unknown : unknowns) {
    int64_t size = guess.batch;
    if (!unknown.is_batch) size = unknown.is_image ? guess.image[sides++ % 3] : guess.length[lengths++ % 3];
    const Interval range = unknown.inferred.range();
    if (size < range.low) size = unknown.inferred.is_constant() ? range.low : (Dim(range.low) + size).offset();
    sizes.push_back(std::min(size, range.high));
  }
  const auto size_of = [&](const Atom& atom) {
    const auto found = std::ranges::find(unknowns, atom.dim(), &Unknown::inferred);
    return found == unknowns.end() ? Dim() : Dim(sizes[found - unknowns.begin()]);
  };
  for (size_t index = 0; index < unknowns.size(); ++index) {
    const int64_t computed = map_symbols(unknowns[index].inferred, size_of).constant().value_or(0);
    if (computed > 0) sizes[index] = computed;
  }
  return sizes;
}

// Likelier repairs first: a length that is the sum of two others (past and present), equal sizes, common sizes.
std::vector<Ints> neighbours(const std::vector<Unknown>& unknowns, const Ints& sizes) {
  std::vector<Ints> found;
  const auto add_for_each_unknown = [&](int64_t size) {
    for (size_t index = 0; index < sizes.size(); ++index) found.emplace_back(sizes)[index] = size;
  };
  std::set<int64_t> sums;
  for (size_t first = 0; first < sizes.size(); ++first) {
    for (size_t second = 0; second < first; ++second) {
      if (!unknowns[first].is_batch && !unknowns[second].is_batch)
        sums.insert((Dim(sizes[first]) + sizes[second]).offset());
    }
  }
  std::ranges::for_each(sums, add_for_each_unknown);
  std::ranges::for_each(std::set(sizes.begin(), sizes.end()), add_for_each_unknown);
  for (const int64_t size : kCommonSizes) {
    Ints& all = found.emplace_back(sizes);
    for (size_t index = 0; index < sizes.size(); ++index) {
      if (!unknowns[index].is_batch) all[index] = size;
    }
  }
  std::ranges::for_each(kCommonSizes, add_for_each_unknown);
  return found;
}

// Inference allows a window that fits nowhere, but runtimes do not.
bool has_no_window(const Node& node) {
  const bool slides = node.op == Op::Conv || node.op == Op::MaxPool || node.op == Op::AveragePool;
  return slides && node.output()->shape() && std::ranges::contains(*node.output()->shape(), Dim(0));
}

class Search {
 public:
  explicit Search(Model& model) : model_(model) {
    model.forget_inference();
    for (const Contradiction& contradiction : infer_model(model)) hopeless_.insert(contradiction.node);
    unknowns_ = unknowns_of(model.graph());
  }

  std::string run(const Guess& guess) {
    const Ints sizes = climb(first_guess(unknowns_, guess));
    if (sizes != declared_) reach(sizes);
    std::string text;
    for (size_t index = 0; index < sizes.size(); ++index) {
      text += fmt::format("{}{}={}", index == 0 ? "" : ", ", unknowns_[index].label, sizes[index]);
    }
    return text;
  }

 private:
  // Moves to whichever neighbour gets furthest into the graph.
  Ints climb(Ints best) {
    int64_t furthest = reach(best);
    std::set<Ints> tried = {best};
    for (Ints start; furthest != kFits && start != best;) {
      start = best;
      for (const Ints& sizes : neighbours(unknowns_, start)) {
        if (furthest == kFits || tried.size() > kMostInferences) return best;
        if (!tried.insert(sizes).second) continue;
        if (const int64_t position = reach(sizes); position > furthest) {
          furthest = position;
          best = sizes;
        }
      }
    }
    return best;
  }

  // Declares the sizes, and returns the position of the first node that cannot take them.
  int64_t reach(const Ints& sizes) {
    declared_ = sizes;
    for (size_t index = 0; index < sizes.size(); ++index) {
      for (DeclaredDim* dim : unknowns_[index].dims) *dim = {.value = sizes[index]};
    }
    model_.forget_inference();
    infer_model(model_);
    for (const GraphInput& input : model_.graph().inputs) {
      const Shape* shape = input.value->shape();
      if (shape && static_cast<double>(product(*shape).offset()) > kMostElements) return -1;
    }
    for (const Node* node : model_.graph().sorted_nodes()) {
      if (!hopeless_.contains(node) && (node->contradictory || has_no_window(*node))) return node->position;
    }
    return kFits;
  }

  Model& model_;
  std::unordered_set<const Node*> hopeless_;  // They fail at any size.
  std::vector<Unknown> unknowns_;             // Their inferred dims last until the next inference.
  Ints declared_;
};

}  // namespace

std::string choose_sizes(Model& model, size_t attempt) { return Search(model).run(kGuesses.at(attempt)); }

}  // namespace onnxslim
