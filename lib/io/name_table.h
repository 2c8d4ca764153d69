#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxslim::io {

/// A map from names that others own. With a node for each entry, std::unordered_map would take most of the time of
/// reading and writing a large graph.
template <typename T>
class NameTable {
 public:
  void reserve(size_t count) {
    if (2 * count <= slots_.size()) return;
    entries_.reserve(count);
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * count)));
    for (const Slot& slot : old) {
      if (slot.entry != 0) slots_[probe(entries_[slot.entry - 1].first, slot.hash)] = slot;
    }
  }

  /// Null if the name is not there. The pointer holds until the next insertion.
  const T* find(std::string_view name) const {
    const uint32_t entry = slots_.empty() ? 0 : slots_[probe(name, hash_of(name))].entry;
    return entry == 0 ? nullptr : &entries_[entry - 1].second;
  }

  /// The name's value, and whether it was added now.
  std::pair<T&, bool> insert(std::string_view name) {
    if (2 * entries_.size() >= slots_.size()) reserve(std::max<size_t>(slots_.size(), 8));
    const uint32_t hash = hash_of(name);
    Slot& slot = slots_[probe(name, hash)];
    const bool is_new = slot.entry == 0;
    if (is_new) {
      entries_.emplace_back(name, T{});
      slot = {.hash = hash, .entry = static_cast<uint32_t>(entries_.size())};
    }
    return {entries_[slot.entry - 1].second, is_new};
  }

  T& operator[](std::string_view name) { return insert(name).first; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = 0;  // Counted from 1.
  };

  static uint32_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

  size_t probe(std::string_view name, uint32_t hash) const {
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index &= slots_.size() - 1];
      if (slot.entry == 0 || (slot.hash == hash && entries_[slot.entry - 1].first == name)) return index;
    }
  }

  std::vector<Slot> slots_;
  std::vector<std::pair<std::string_view, T>> entries_;
};

}  // namespace onnxslim::io
