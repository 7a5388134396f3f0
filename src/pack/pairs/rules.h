#pragma once

#include <span>
#include <vector>

#include "arenaplan/model/problem.h"
#include "pack/clashes.h"
#include "pack/pairs/choices.h"

namespace arenaplan::packing::pairs {

/// Twice a buffer's id for its least offset, and one more for its greatest offset, negated. Both
/// only rise, so one piece of code serves for both.
using Limit = std::uint32_t;

inline Limit least_of(BufferId id) { return 2 * id; }
inline Limit counterpart(Limit limit) { return limit ^ 1; }

/// What each side of each clash demands of the offsets.
class Rules {
 public:
  /// `upper` lies at least `distance` above `lower`. The distance may be negative.
  struct Rule {
    BufferId lower = 0;
    BufferId upper = 0;
    Bytes distance = 0;
  };

  /// If `side` is taken, `target` is at least `distance` more than the limit that has this push.
  struct Push {
    Limit target = 0;
    Side side = 0;
    Bytes distance = 0;
  };

  /// Clashes are numbered in order of the later birth of their two buffers.
  Rules(const Problem& problem, const Clashes& clashes);

  std::size_t clashes() const { return rules_.size() / 2; }
  const Rule& of(Side side) const { return rules_[side]; }
  std::span<const Push> pushes_from(Limit limit) const {
    return std::span(pushes_).subspan(starts_[limit], starts_[limit + 1] - starts_[limit]);
  }
  /// It is 1 for a pin, which stays where it is even if that is misaligned.
  Bytes alignment(Limit limit) const { return alignments_[limit / 2]; }

 private:
  void index_pushes();

  std::vector<Bytes> alignments_;
  std::vector<Rule> rules_;
  std::vector<std::size_t> starts_;
  std::vector<Push> pushes_;
};

}  // namespace arenaplan::packing::pairs
