// The algebra of dims against plain integers.
#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <random>

#include "lib/dim/dim_table.h"

namespace onnxslim {
namespace {

constexpr size_t kSymbols = 4;  // The last is an element, which may be negative.
constexpr size_t kPoints = 48;

using Point = std::array<int64_t, kSymbols>;

/// A dim, and its value at each point by plain arithmetic. It has none where an operator would fail.
struct Sample {
  Dim dim;
  std::array<std::optional<int64_t>, kPoints> values;
};

int64_t floored(int64_t a, int64_t b) { return static_cast<int64_t>(std::floor(static_cast<long double>(a) / b)); }

struct Operation {
  Dim (*symbolic)(Dim, Dim);
  std::optional<int64_t> (*plain)(int64_t, int64_t);
};

using Result = std::optional<int64_t>;
const std::array<Operation, 12> kOperations{{
    {operator+, [](int64_t a, int64_t b) -> Result { return a + b; }},
    {operator-, [](int64_t a, int64_t b) -> Result { return a - b; }},
    {operator*, [](int64_t a, int64_t b) -> Result { return a * b; }},
    {floor_div, [](int64_t a, int64_t b) { return b == 0 ? Result() : floored(a, b); }},
    {ceil_div, [](int64_t a, int64_t b) { return b == 0 ? Result() : -floored(-a, b); }},
    {trunc_div, [](int64_t a, int64_t b) { return b == 0 ? Result() : a / b; }},
    {exact_div, [](int64_t a, int64_t b) { return b == 0 ? Result() : a / b; }},
    {floor_mod, [](int64_t a, int64_t b) { return b == 0 ? Result() : a - (b * floored(a, b)); }},
    {min, [](int64_t a, int64_t b) -> Result { return std::min(a, b); }},
    {max, [](int64_t a, int64_t b) -> Result { return std::max(a, b); }},
    {broadcast,
     [](int64_t a, int64_t b) { return a < 0 || b < 0 || (a != b && a != 1 && b != 1) ? Result()
                                       : a == 1                                       ? b
                                                                                      : a; }},
    {nonzero_or, [](int64_t a, int64_t b) { return a < 0 || b < 0 ? Result()
                                                   : a == 0       ? b
                                                                  : a; }},
}};

/// Random expressions over a few symbols, and the points at which the facts assumed so far hold.
class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {
    for (Point& point : points_) {
      for (int64_t& size : point) size = draw(0, draw(0, 3) == 0 ? 20 : 3);
      point.back() -= draw(0, 4);
    }
    for (size_t index = 0; index < kSymbols; ++index) {
      const AtomKind kind = index + 1 < kSymbols ? AtomKind::InputDim : AtomKind::Element;
      Sample& sample = pool_.emplace_back(table.symbol(kind, index, 0, std::string(1, "abce"[index])));
      std::ranges::transform(points_, sample.values.begin(), [&](const Point& point) { return point[index]; });
    }
    possible.fill(true);
  }

  DimTable table;
  std::array<bool, kPoints> possible{};

  int64_t draw(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  Sample pick() {
    if (draw(0, 2) > 0) return pool_[random_() % pool_.size()];
    Sample constant{.dim = draw(-3, 6)};
    constant.values.fill(constant.dim.offset());
    return constant;
  }

  Sample grow() {
    const Operation& operation = kOperations[random_() % kOperations.size()];
    const Sample a = pick();
    const Sample b = pick();
    Sample result{.dim = operation.symbolic(a.dim, b.dim)};
    for (size_t point = 0; point < kPoints; ++point) {
      if (a.values[point] && b.values[point])
        result.values[point] = operation.plain(*a.values[point], *b.values[point]);
    }
    const auto is_modest = [](const Result& value) { return std::abs(value.value_or(0)) < 1'000'000; };
    if (result.dim.is_symbolic() && std::ranges::all_of(result.values, is_modest)) pool_.push_back(result);
    return result;
  }

  /// Whether `holds` is true at every possible point where both samples have a value.
  bool everywhere(const Sample& a, const Sample& b, const std::function<bool(int64_t, int64_t)>& holds) const {
    for (size_t point = 0; point < kPoints; ++point) {
      if (possible[point] && a.values[point] && b.values[point] && !holds(*a.values[point], *b.values[point])) {
        return false;
      }
    }
    return true;
  }

  void keep_points(const Sample& a, const Sample& b, const std::function<bool(int64_t, int64_t)>& holds) {
    for (size_t point = 0; point < kPoints; ++point) {
      possible[point] &= a.values[point] && b.values[point] && holds(*a.values[point], *b.values[point]);
    }
  }

  /// What is wrong with the sample's value or range under the facts in force, or nothing.
  std::string fault_of(const Sample& sample) {
    for (const Dim dim : {sample.dim, table.resolve(sample.dim)}) {
      for (size_t point = 0; point < kPoints; ++point) {
        if (!possible[point] || !sample.values[point]) continue;
        const int64_t truth = *sample.values[point];
        const Dim value = map_symbols(
            dim, [&](const Atom& atom) { return points_[point][std::string_view("abce").find(atom.name)]; });
        if ((value.known() && value != truth) || truth < dim.range().low || truth > dim.range().high) {
          return to_string(dim) + " gives " + to_string(value) + " in " +
                 to_string(Shape{dim.range().low, dim.range().high}) + " but is " + std::to_string(truth) + " at " +
                 to_string(to_shape(points_[point]));
        }
      }
    }
    return {};
  }

  /// Grows some expressions, and checks them and what is proved of them.
  std::string explore(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Sample a = grow();
      const Sample b = pick();
      for (const Sample* sample : {&a, &b}) {
        if (std::string fault = fault_of(*sample); !fault.empty()) return fault;
      }
      if (provably_le(a.dim, b.dim) && !everywhere(a, b, std::less_equal())) {
        return to_string(a.dim) + " is not at most " + to_string(b.dim);
      }
    }
    return {};
  }

 private:
  std::mt19937_64 random_;
  std::array<Point, kPoints> points_{};
  std::vector<Sample> pool_;
};

uint64_t world_count() {
  const char* instances = std::getenv("INSTANCES");
  return 200 * std::stoull(instances ? instances : "3");
}

}  // namespace

TEST_CASE("expressions, their ranges and their order agree with integers", "[dim][property]") {
  for (uint64_t seed = 0; seed < world_count(); ++seed) {
    World world(seed);
    const std::string fault = world.explore(30);
    INFO("seed " << seed << ": " << fault);
    REQUIRE(fault.empty());
  }
}

TEST_CASE("facts prove only what holds wherever they do", "[dim][property]") {
  for (uint64_t seed = 0; seed < world_count(); ++seed) {
    World world(seed);
    const DimTable::Scope scope(world.table, 0);
    std::string facts;
    for (int count = 0; count < 3; ++count) {
      world.explore(5);
      const Sample a = world.pick();
      const Sample b = world.pick();
      const bool is_equation = world.draw(0, 1) == 0;
      facts += "; " + to_string(a.dim) + (is_equation ? " == " : " >= ") + to_string(b.dim);
      const bool can_hold =
          is_equation ? world.table.assume_equal(a.dim, b.dim) : world.table.assume_within(a.dim - b.dim, {.low = 0});
      world.keep_points(a, b, [&](int64_t left, int64_t right) { return is_equation ? left == right : left >= right; });
      INFO("seed " << seed << facts);
      REQUIRE((can_hold || !std::ranges::contains(world.possible, true)));
      const std::string fault = world.explore(10);
      INFO(fault);
      REQUIRE(fault.empty());
    }
  }
}

TEST_CASE("a fact ends with its scope and returns with it", "[dim]") {
  DimTable table;
  const DimTable::Scope main(table, 0);
  const Dim a = table.symbol(AtomKind::InputDim, 0, 0);
  const Dim b = table.symbol(AtomKind::InputDim, 1, 0);
  {
    const DimTable::Scope branch(table, 1);
    REQUIRE(table.assume_equal(a, 3));
    REQUIRE(table.assume_within(b, {.low = 1}));
    CHECK(table.resolve(a * b) == b * 3);
  }
  CHECK(table.resolve(a * b) == a * b);
  CHECK_FALSE(provably_positive(b));
  const DimTable::Scope again(table, 1);
  CHECK(provably_positive(table.resolve(a * b)));
}

TEST_CASE("overflow gives unknown, never a wrong number", "[dim]") {
  DimTable table;
  const Dim a = table.symbol(AtomKind::InputDim, 0, 0);
  const std::array<int64_t, 6> extremes{INT64_MIN, INT64_MIN + 1, -1, 2, INT64_MAX - 1, INT64_MAX};
  for (const int64_t x : extremes) {
    for (const int64_t y : extremes) {
      const auto is_exact = [](Dim dim, __int128 truth) { return !dim.known() || dim.offset() == truth; };
      INFO(x << " and " << y);
      CHECK(is_exact(Dim(x) + y, __int128{x} + y));
      CHECK(is_exact(Dim(x) - y, __int128{x} - y));
      CHECK(is_exact(Dim(x) * y, __int128{x} * y));
      CHECK(is_exact(trunc_div(x, y), __int128{x} / y));
      CHECK(is_exact(map_symbols((a * x) * y, [](const Atom&) { return 1; }), __int128{x} * y));
      CHECK((x <= y || !provably_le(a + x, a + y)));
    }
  }
}

}  // namespace onnxslim
