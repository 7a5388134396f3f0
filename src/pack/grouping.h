#pragma once

#include <optional>
#include <vector>

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// A smaller tidy problem, each of whose buffers is a box round some buffers of the original.
struct Grouping {
  struct Member {
    BufferId box = 0;
    Bytes offset = 0;  ///< Within the box.
  };

  Problem boxes;
  std::vector<Member> members;  ///< By the original's BufferId.

  /// The layout of `original` that follows from one of the boxes, if that exists.
  Layout expand(const Problem& original, const Layout& of_boxes) const;
};

enum class Chains {
  exact,  ///< Only buffers of one size at one offset, so that a box wastes nothing.
  loose,  ///< Any, while the box is less than twice its smallest member.
};

/// Boxes buffers that permits let follow one another in the same bytes. Empty if there are none.
std::optional<Grouping> join_chains(const Problem& problem, Chains chains);

/// Adds a buffer wherever the load of a tight problem shows a void, and gives each buffer a box of
/// its own. Permits are dropped. Empty if there is no such void.
std::optional<Grouping> fill_voids(const Problem& problem);

/// Stacks buffers of equal lifetime and joins stacks of equal size that meet end to start, again
/// and again. Permits are dropped. Empty if next to nothing meets, or the deadline passes.
std::optional<Grouping> fuse(const Problem& problem, Deadline& deadline);

}  // namespace arenaplan::packing
