#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace onnxslim::fuzz {

/// A random choice led nowhere. The caller drops that step and goes on.
struct DeadEnd : std::runtime_error {
  DeadEnd() : std::runtime_error("dead end") {}
};

inline void require(bool condition) {
  if (!condition) throw DeadEnd();
}

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) {
    require(low <= high);
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  int below(int64_t limit) { return static_cast<int>(between(0, limit - 1)); }
  bool percent(int chance) { return below(100) < chance; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return pick(choices);
  }
  template <typename Range>
  decltype(auto) pick(Range& range) {
    return *std::next(std::begin(range), below(std::ssize(range)));
  }

  std::vector<int64_t> permutation(int64_t size) {
    std::vector<int64_t> order(size);
    std::ranges::iota(order, 0);
    std::ranges::shuffle(order, engine_);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace onnxslim::fuzz
