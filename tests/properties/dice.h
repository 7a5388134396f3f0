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
  /// Both are included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    const auto count = static_cast<std::uint64_t>(most - least + 1);
    std::uint64_t bits = engine_();
    if (count > std::mt19937::max()) bits = bits << 32 | engine_();
    return least + static_cast<std::int64_t>(bits % count);
  }
  bool percent(std::uint32_t chance) { return below(100) < chance; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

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
