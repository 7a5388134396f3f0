#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <utility>
#include <vector>

namespace arenaplan::test {

/// Random choices that are the same with every standard library, which its distributions are not.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(engine_() % end); }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + below(most - least + 1);
  }
  bool percent(std::uint32_t chance) { return below(100) < chance; }

  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t end = items.size(); end > 1; --end)
      std::swap(items[end - 1], items[below(end)]);
  }

 private:
  std::mt19937 engine_;
};

/// How many seeds to try. ARENAPLAN_SEED_FACTOR multiplies it, for a longer search.
inline std::uint32_t seeds(std::uint32_t usual) {
  const char* const factor = std::getenv("ARENAPLAN_SEED_FACTOR");
  return factor == nullptr ? usual : usual * std::strtoul(factor, nullptr, 10);
}

}  // namespace arenaplan::test
