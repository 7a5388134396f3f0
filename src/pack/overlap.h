#pragma once

#include <optional>
#include <vector>

#include "arenaplan/model/problem.h"

namespace arenaplan::packing {

/// The offset(input) − offset(output) that a permit and both alignments allow and at which the two
/// share the most bytes; empty if they can share none.
std::optional<Bytes> best_shift(const Problem& problem, const Permit& permit);

struct Overlap {
  BufferId input = 0;
  BufferId output = 0;
  Bytes bytes = 0;
};

/// The most that each pair with permits can share, with sizes rounded up to `grain`, by output.
std::vector<Overlap> largest_overlaps(const Problem& problem, Bytes grain);

}  // namespace arenaplan::packing
