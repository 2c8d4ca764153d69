#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace onnxslim {

/// A hash map that only grows, for tables as large as the graph. With a node for each entry, std::unordered_map would
/// spend most of its time waiting for memory.
template <typename Key, typename T>
class FlatTable {
 public:
  void reserve(size_t count) {
    if (2 * count <= slots_.size()) return;
    entries_.reserve(count);
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * count)));
    for (const Slot& slot : old) {
      if (slot.entry != 0) slots_[probe(entries_[slot.entry - 1].first, slot.hash)] = slot;
    }
  }

  /// Null if the key is not there. The pointer holds until the next insertion.
  const T* find(Key key) const {
    const uint32_t entry = slots_.empty() ? 0 : slots_[probe(key, hash_of(key))].entry;
    return entry == 0 ? nullptr : &entries_[entry - 1].second;
  }

  /// The key's value, and whether it was added now.
  std::pair<T&, bool> insert(Key key) {
    if (2 * entries_.size() >= slots_.size()) reserve(std::max<size_t>(slots_.size(), 8));
    const uint32_t hash = hash_of(key);
    Slot& slot = slots_[probe(key, hash)];
    const bool is_new = slot.entry == 0;
    if (is_new) {
      entries_.emplace_back(key, T{});
      slot = {.hash = hash, .entry = static_cast<uint32_t>(entries_.size())};
    }
    return {entries_[slot.entry - 1].second, is_new};
  }

  T& operator[](Key key) { return insert(key).first; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = 0;  // Counted from 1.
  };

  // The standard hash of a number or a pointer is itself, whose low bits are far from random.
  static uint32_t hash_of(Key key) { return (std::hash<Key>()(key) * 0x9E3779B97F4A7C15) >> 32; }

  size_t probe(Key key, uint32_t hash) const {
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index &= slots_.size() - 1];
      if (slot.entry == 0 || (slot.hash == hash && entries_[slot.entry - 1].first == key)) return index;
    }
  }

  std::vector<Slot> slots_;
  std::vector<std::pair<Key, T>> entries_;
};

}  // namespace onnxslim
