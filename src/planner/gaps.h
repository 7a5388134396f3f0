#pragma once

// The room that a piecewise owner leaves to others during its life.

#include <vector>

#include "arenaplan/model/problem.h"

namespace arenaplan::planner {

/// The step that starts at `time` uses `bytes` bytes of a buffer, from `first_byte`.
struct ByteUse {
  Time time = 0;
  Bytes first_byte = 0;
  Bytes bytes = 0;
};

/// Narrows a buffer, at each time of its life, to the hull of the bytes that are used both by then
/// and from then on. The problem has one stream, and `uses` lie within the buffer and its life.
void add_gaps(Problem& problem, BufferId buffer, const std::vector<ByteUse>& uses);

}  // namespace arenaplan::planner
