#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace arenaplan::packing::pairs {

using ClashId = std::uint32_t;
/// One of the two ways to avoid a clash: twice its id, or one more.
using Side = std::uint32_t;
using ClauseId = std::uint32_t;
using RiseId = std::uint32_t;
/// How many guesses are in force.
using Level = std::uint32_t;

inline constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();

inline ClashId clash_of(Side side) { return side / 2; }
inline Side opposite(Side side) { return side ^ 1; }

/// Why a side was taken: a clause, or two limits that leave no room for the opposite one. A guess
/// has neither.
struct Reason {
  ClauseId clause = none;
  RiseId near = none;
  RiseId far = none;

  bool is_guess() const { return clause == none && near == none; }
};

/// The sides that are taken, in order.
class Choices {
 public:
  explicit Choices(std::size_t clashes)
      : is_taken_(2 * clashes), levels_(clashes), reasons_(clashes) {}

  bool is_taken(Side side) const { return is_taken_[side] != 0; }
  bool is_refused(Side side) const { return is_taken(opposite(side)); }
  bool is_open(Side side) const { return !is_taken(side) && !is_refused(side); }
  const std::vector<Side>& taken() const { return taken_; }

  Level level() const { return static_cast<Level>(guesses_.size()); }
  Level level_of(Side side) const { return levels_[clash_of(side)]; }
  const Reason& reason_for(Side side) const { return reasons_[clash_of(side)]; }

  void take(Side side, const Reason& reason) {
    is_taken_[side] = 1;
    levels_[clash_of(side)] = level();
    reasons_[clash_of(side)] = reason;
    taken_.push_back(side);
  }

  void guess(Side side) {
    guesses_.push_back(taken_.size());
    take(side, {});
  }

  /// How many sides were taken by the end of an earlier level.
  std::size_t count_at(Level level) const { return guesses_[level]; }

  void return_to(Level level) {
    for (; taken_.size() > count_at(level); taken_.pop_back()) is_taken_[taken_.back()] = 0;
    guesses_.resize(level);
  }

 private:
  std::vector<std::uint8_t> is_taken_;
  std::vector<Level> levels_;
  std::vector<Reason> reasons_;
  std::vector<Side> taken_;
  std::vector<std::size_t> guesses_;  ///< Their places in `taken_`.
};

}  // namespace arenaplan::packing::pairs
