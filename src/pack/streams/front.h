#pragma once

#include "arenaplan/model/problem.h"
#include "pack/attempt.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// One layout of a tidy problem that has too many conflicts to list, making no use of permits.
/// None if it has pins, or if `work` or the time runs out.
Layout raise_front(const Problem& problem, Work work, Deadline& deadline);

}  // namespace arenaplan::packing
