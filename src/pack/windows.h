#pragma once

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"
#include "pack/tighten.h"

namespace arenaplan::packing {

/// Lowers the layout of a tidy problem on one stream, by packing windows round its highest buffers
/// again with all else held fixed, until it reaches the bound or has at most `enough` bytes. It
/// does a fixed amount of work, or with a time limit goes on until that.
void repack_windows(const Problem& problem, Bracket& bracket, Bytes enough, Deadline& deadline);

}  // namespace arenaplan::packing
