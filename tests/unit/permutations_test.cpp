// The five named Transpose patterns against ONNX Runtime, over every permutation up to rank 4 and seeded ones up to 6.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "lib/io/model_file.h"
#include "lib/io/text.h"
#include "lib/ops/permutation.h"
#include "passes/pipeline.h"
#include "tests/support/agreement.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

constexpr int64_t kHighestExhaustiveRank = 4;
constexpr int64_t kHighestRank = 6;
constexpr int kSeededPerms = 5;

std::vector<Ints> perms_of_rank(int64_t rank, uint32_t seed = 1) {
  std::vector<Ints> perms;
  Ints perm = identity_perm(rank);
  if (rank <= kHighestExhaustiveRank) {
    do {
      perms.push_back(perm);
    } while (std::ranges::next_permutation(perm).found);
  }
  for (std::mt19937 random(seed); rank > kHighestExhaustiveRank && std::ssize(perms) < kSeededPerms;) {
    std::ranges::shuffle(perm, random);
    perms.push_back(perm);
  }
  return perms;
}

// Up to rank 4 they all differ, so that a wrong axis shows in the shape too.
Ints sizes_of_rank(int64_t rank) {
  Ints sizes{2, 3, 4, 5, 2, 3};
  sizes.resize(rank);
  return sizes;
}

// Many small chains side by side in one model, as a session of ONNX Runtime costs more than running one.
class Chains {
 public:
  explicit Chains(const char* pattern) : pattern_(pattern) {}

  Chains& start(const Ints& sizes) {
    last_ = fmt::format("x{}", inputs_.size());
    inputs_.push_back(fmt::format("float{} {}", sizes, last_));
    return *this;
  }

  /// `parameter` is the attribute of a Constant that becomes the second input.
  Chains& then(std::string_view op, const std::string& parameter = {}) {
    const std::string result = fmt::format("v{}", nodes_.size());
    if (!parameter.empty()) nodes_.push_back(fmt::format("{}_parameter = Constant<{}>()", result, parameter));
    nodes_.push_back(
        fmt::format("{} = {}({}{})", result, op, last_, parameter.empty() ? "" : ", " + result + "_parameter"));
    last_ = result;
    return *this;
  }

  Chains& transpose(const Ints& perm) { return then(fmt::format("Transpose<perm = {}>", perm)); }

  void finish(int64_t rank, int64_t most_transposes) {
    outputs_.push_back(fmt::format("float[{}] {}", fmt::join(std::vector(rank, '?'), ","), last_));
    most_transposes_.push_back(most_transposes);
    if (outputs_.size() == kChainsPerModel) check();
  }

  /// The pattern must fire on each chain, leave no more Transposes than stated, and change no result.
  void check() {
    const auto model = parse_model(with_header(fmt::format("g ({}) => ({}) {{ {} }}", fmt::join(inputs_, ", "),
                                                           fmt::join(outputs_, ", "), fmt::join(nodes_, "\n")),
                                               17));
    const std::vector<Feed> feeds{make_feed(*model, "")};
    const std::string original = serialize_model(*model);
    const Options options{.only = {pattern_}};
    Session session(*model, options);
    slim(session);
    CHECK(session.journal.by_rewrite[pattern_].steps >= std::ssize(outputs_));
    const std::string fault = disagreement(original, serialize_model(*model), feeds);
    CAPTURE(fault);
    CHECK(fault.empty());
    for (size_t chain = 0; chain < outputs_.size(); ++chain) {
      int64_t transposes = 0;
      for (const Node* node = model->graph().outputs()[chain]->producer; node; node = node->input(0)->producer) {
        transposes += int{node->op == Op::Transpose};
      }
      CHECK(transposes <= most_transposes_[chain]);
    }
    *this = Chains(pattern_);
  }

 private:
  static constexpr size_t kChainsPerModel = 101;

  const char* pattern_;
  std::string last_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::vector<std::string> nodes_;
  Ints most_transposes_;
};

std::string list_of(const Ints& values) { return fmt::format("value_ints = {}", values); }

}  // namespace

TEST_CASE("TransposeTranspose composes any two", "[permutations]") {
  Chains chains("TransposeTranspose");
  for (int64_t rank = 1; rank <= kHighestRank; ++rank) {
    for (const Ints& first : perms_of_rank(rank)) {
      for (const Ints& second : perms_of_rank(rank, 2)) {
        chains.start(sizes_of_rank(rank))
            .transpose(first)
            .transpose(second)
            .finish(rank, int{second != inverse(first)});
      }
    }
  }
  chains.check();
}

TEST_CASE("TransposeReshapeTranspose leaves one Transpose around any merge or split", "[permutations]") {
  Chains chains("TransposeReshapeTranspose");
  const auto add = [&](const Ints& first, const Ints& from, const Ints& to, const Ints& second) {
    chains.start(permuted(from, inverse(first))).transpose(first).then("Reshape", list_of(to)).transpose(second);
    chains.finish(std::ssize(to), 1);
  };
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    const Ints fine = sizes_of_rank(rank);
    for (int64_t axis = 0; axis + 1 < rank; ++axis) {
      Ints coarse = fine;
      coarse[axis] *= coarse[axis + 1];
      coarse.erase(coarse.begin() + axis + 1);
      for (const Ints& long_perm : perms_of_rank(rank)) {
        for (const Ints& short_perm : perms_of_rank(rank - 1, 2)) {
          add(long_perm, fine, coarse, short_perm);
          add(short_perm, coarse, fine, long_perm);
        }
      }
    }
  }
  chains.check();
}

TEST_CASE("TransposeGather gathers first on any axis", "[permutations]") {
  Chains chains("TransposeGather");
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    for (const Ints& perm : perms_of_rank(rank)) {
      for (int64_t axis = -rank; axis < rank; ++axis) {
        Ints others = perm;
        others.erase(others.begin() + ((axis + rank) % rank));
        chains.start(sizes_of_rank(rank)).transpose(perm).then(fmt::format("Gather<axis = {}>", axis), "value_int = 1");
        chains.finish(rank - 1, int{!std::ranges::is_sorted(others)});
      }
    }
  }
  chains.check();
}

TEST_CASE("SwapUnsqueezeTranspose and TransposeEqualReshape hold for any axes of size 1", "[permutations]") {
  Chains swaps("SwapUnsqueezeTranspose");
  Chains views("TransposeEqualReshape");
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    for (const Ints& perm : perms_of_rank(rank)) {
      for (int64_t chosen = 1; chosen + 1 < (int64_t{1} << rank); ++chosen) {
        Ints units = identity_perm(rank);
        std::erase_if(units, [&](int64_t axis) { return ((chosen >> axis) & 1) == 0; });
        Ints long_axes = perm;
        std::erase_if(long_axes, [&](int64_t axis) { return std::ranges::contains(units, axis); });
        const bool keeps_order = std::ranges::is_sorted(long_axes);
        Ints sizes = sizes_of_rank(std::ssize(long_axes));
        swaps.start(sizes).then("Unsqueeze", list_of(units)).transpose(perm).finish(rank, int{!keeps_order});
        for (const int64_t axis : units) sizes.insert(sizes.begin() + axis, 1);
        if (keeps_order) views.start(sizes).transpose(perm).finish(rank, 0);
      }
    }
  }
  swaps.check();
  views.check();
}

}  // namespace onnxslim::test
