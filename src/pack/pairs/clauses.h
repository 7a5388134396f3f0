#pragma once

#include <span>
#include <vector>

#include "pack/pairs/choices.h"
#include "pack/pairs/meter.h"

namespace arenaplan::packing::pairs {

/// Lists of sides of which at least one must be taken. Each is watched through its first two.
class Clauses {
 public:
  Clauses(std::size_t clashes, Choices& choices, Meter& meter)
      : choices_(choices), meter_(meter), watches_(2 * clashes) {}

  /// There are two sides or more, and none that would be open again sooner than the first two.
  /// `levels` is how many levels they came from: the fewer, the longer the clause is kept.
  ClauseId add(const std::vector<Side>& sides, Level levels);

  /// Takes what must be taken now that `side` is. If a clause has no side left, it returns false
  /// and adds to `causes` the opposites of them all.
  bool follow(Side side, std::vector<Side>& causes);
  /// Adds the sides that made a clause take `side`.
  void explain(Side side, std::vector<Side>& causes);

  /// If there are too many, drops the worse half, except those that explain a taken side.
  void forget();

 private:
  struct Clause {
    std::vector<Side> sides;  ///< Empty if its id is free.
    Level levels = 0;
    std::uint64_t last_use = 0;
  };
  struct Watch {
    ClauseId clause = 0;
    Side other = 0;  ///< One of its sides. While that is taken, the clause needs no look.
  };

  void watch(ClauseId id);
  bool move_watch(ClauseId id);

  Choices& choices_;
  Meter& meter_;
  std::vector<Clause> clauses_;
  std::vector<ClauseId> free_;
  std::vector<std::vector<Watch>> watches_;
  std::size_t total_sides_ = 0;
  std::size_t purges_ = 0;
  std::size_t added_since_purge_ = 0;
  std::uint64_t uses_ = 0;
};

}  // namespace arenaplan::packing::pairs
