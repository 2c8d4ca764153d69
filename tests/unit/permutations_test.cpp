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

std::string transpose_of(std::string_view input, const Ints& perm) {
  return fmt::format("Transpose<perm = {}>({})", perm, input);
}

std::string constant_list(std::string_view name, const Ints& values) {
  return fmt::format("{} = Constant<value_ints = {}>()", name, values);
}

// Slims a graph from `x` to `y` with one pattern, which must fire, checks the result, and returns how many Transposes
// are left.
int64_t check(const char* pattern, const Ints& sizes, int64_t result_rank, const std::vector<std::string>& nodes) {
  const std::string text = fmt::format("g (float{} x) => (float[{}] y) {{ {} }}", sizes,
                                       fmt::join(std::vector(result_rank, '?'), ","), fmt::join(nodes, "\n"));
  const auto model = parse_model(with_header(text, 17));
  const std::vector<Feed> feeds{make_feed(*model, "")};
  const std::string original = serialize_model(*model);
  const Options options{.only = {pattern}};
  Session session(*model, options);
  slim(session);
  INFO(text);
  REQUIRE(session.journal.by_rewrite.contains(pattern));
  REQUIRE(disagreement(original, serialize_model(*model), feeds).empty());
  return std::ranges::count(model->graph().nodes(), Op::Transpose, &Node::op);
}

}  // namespace

TEST_CASE("TransposeTranspose composes any two", "[permutations]") {
  for (int64_t rank = 1; rank <= kHighestRank; ++rank) {
    for (const Ints& first : perms_of_rank(rank)) {
      for (const Ints& second : perms_of_rank(rank, 2)) {
        const int64_t left = check("TransposeTranspose", sizes_of_rank(rank), rank,
                                   {"t = " + transpose_of("x", first), "y = " + transpose_of("t", second)});
        CHECK(left == (second == inverse(first) ? 0 : 1));
      }
    }
  }
}

TEST_CASE("TransposeReshapeTranspose leaves one Transpose around any merge or split", "[permutations]") {
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    const Ints fine = sizes_of_rank(rank);
    for (const Ints& long_perm : perms_of_rank(rank)) {
      for (const Ints& short_perm : perms_of_rank(rank - 1, 2)) {
        for (int64_t axis = 0; axis + 1 < rank; ++axis) {
          Ints coarse = fine;
          coarse[axis] *= coarse[axis + 1];
          coarse.erase(coarse.begin() + axis + 1);
          const auto around = [&](const Ints& from, const Ints& first, const Ints& to, const Ints& second) {
            return check("TransposeReshapeTranspose", permuted(from, inverse(first)), std::ssize(to),
                         {"t = " + transpose_of("x", first), constant_list("target", to), "r = Reshape(t, target)",
                          "y = " + transpose_of("r", second)});
          };
          CHECK(around(fine, long_perm, coarse, short_perm) <= 1);
          CHECK(around(coarse, short_perm, fine, long_perm) <= 1);
        }
      }
    }
  }
}

TEST_CASE("TransposeGather gathers first on any axis", "[permutations]") {
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    for (const Ints& perm : perms_of_rank(rank)) {
      for (int64_t axis = -rank; axis < rank; ++axis) {
        const int64_t left = check("TransposeGather", sizes_of_rank(rank), rank - 1,
                                   {"t = " + transpose_of("x", perm), "i = Constant<value_int = 1>()",
                                    fmt::format("y = Gather<axis = {}>(t, i)", axis)});
        Ints others = perm;
        others.erase(others.begin() + ((axis + rank) % rank));
        CHECK(left == (std::ranges::is_sorted(others) ? 0 : 1));
      }
    }
  }
}

TEST_CASE("SwapUnsqueezeTranspose and TransposeEqualReshape hold for any axes of size 1", "[permutations]") {
  for (int64_t rank = 2; rank <= kHighestRank; ++rank) {
    for (const Ints& perm : perms_of_rank(rank)) {
      for (int64_t chosen = 1; chosen + 1 < (int64_t{1} << rank); ++chosen) {
        Ints units = identity_perm(rank);
        std::erase_if(units, [&](int64_t axis) { return ((chosen >> axis) & 1) == 0; });
        Ints sizes = sizes_of_rank(rank - std::ssize(units));
        const int64_t left =
            check("SwapUnsqueezeTranspose", sizes, rank,
                  {constant_list("axes", units), "u = Unsqueeze(x, axes)", "y = " + transpose_of("u", perm)});
        if (left > 0) continue;
        for (const int64_t axis : units) sizes.insert(sizes.begin() + axis, 1);
        CHECK(check("TransposeEqualReshape", sizes, rank, {"y = " + transpose_of("x", perm)}) == 0);
      }
    }
  }
}

}  // namespace onnxslim::test
