// Seeded draws that are the same on every platform, which <random>'s distributions are not.

#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

namespace orslot {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Requires a positive `bound`.
  size_t Below(size_t bound) { return engine_() % bound; }

  template <typename Item>
  void Shuffle(std::vector<Item>& items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[Below(left)]);
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace orslot
