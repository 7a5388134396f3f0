#pragma once

// What a fuzzer needs to know of a reader. libFuzzer (main.cpp) and the seeded test both use it.

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace arenaplan::fuzz {

/// The engine, unlike the distributions, gives the same numbers in every standard library.
using Dice = std::mt19937_64;

inline std::size_t below(Dice& dice, std::size_t end) { return end == 0 ? 0 : dice() % end; }

template <class List>
const auto& pick(Dice& dice, const List& list) {
  return std::data(list)[below(dice, std::size(list))];
}

/// How far an input got.
enum class Reached : std::uint8_t {
  refused,
  read,
  end,  ///< It was proved or used, written, and read back.
};

struct Reader {
  /// Does with any bytes all that the command would. Throws if a property breaks.
  Reached (*run)(std::string_view input);
  /// Inputs that reach the end.
  std::vector<std::string> (*seeds)();
  /// Makes one change that knows the format, so that the result is often still read.
  void (*mutate)(std::string& input, Dice& dice);
};

extern const Reader table_reader;
extern const Reader graph_reader;
/// Its input is a graph or a table, `plan_follows`, and a plan.
extern const Reader plan_reader;
extern const Reader replay_reader;
extern const Reader tflite_reader;
extern const Reader c_array_reader;
extern const Reader pte_reader;
extern const Reader socket_reader;

inline constexpr std::string_view plan_follows = "\n%%\n";

}  // namespace arenaplan::fuzz
