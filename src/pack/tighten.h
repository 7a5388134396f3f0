#pragma once

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// The least height lies from `bound` to `layout.bytes`.
struct Bracket {
  Layout layout;
  Bytes bound = 0;
};

/// Narrows the bracket of a tidy problem from both sides with the exact searches, until it closes
/// or the layout has at most `enough` bytes. It does a fixed amount of work, or with a time limit
/// goes on until that. A problem that is too large for those searches, or whose pins collide or
/// are misaligned, is left as it is.
void tighten(const Problem& problem, Bracket& bracket, Bytes enough, Deadline& deadline);

}  // namespace arenaplan::packing
