#pragma once

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// Like search(), but first sets aside the buffers that are live with all others, and splits the
/// rest wherever no buffer crosses a time.
Layout search_in_parts(const Problem& problem, Bytes goal, Deadline& deadline);

}  // namespace arenaplan::packing
