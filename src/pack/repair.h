#pragma once

#include <cstdint>

#include "arenaplan/model/problem.h"
#include "pack/clashes.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// Tries to squeeze `layout` into `capacity`. Each buffer that sticks out goes where it displaces
/// the least, and those that it displaces go next; a buffer is harder to displace each time that
/// it has had to fight for a place. Gives up, with no layout, when the deadline passes or it has
/// looked at `work` clashes.
Layout repair(const Problem& problem, const Clashes& clashes, const Layout& layout, Bytes capacity,
              std::int64_t work, Deadline& deadline);

}  // namespace arenaplan::packing
