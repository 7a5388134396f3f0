#pragma once

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"

namespace arenaplan::packing {

/// No layout of the tidy `problem` is smaller. It may be weaker if the deadline passes.
Bytes find_lower_bound(const Problem& problem, Deadline& deadline);

}  // namespace arenaplan::packing
