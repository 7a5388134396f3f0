#pragma once

// What the exact searches are asked, and what they answer.

#include <cstdint>

#include "pack/layout.h"

namespace arenaplan::packing {

/// Steps of an inner loop, of about a nanosecond each. Unlike time, it is the same on every run.
using Work = std::int64_t;

struct Question {
  Bytes capacity = 0;
  Work work = 0;  ///< The search gives up after about this much.
  std::uint64_t seed = 0;
};

/// With no layout and no proof, the search gave up.
struct Answer {
  Layout layout;            ///< One within the capacity, if it exists().
  bool impossible = false;  ///< It is proved that there is none.
  Work work = 0;            ///< What was used.
};

}  // namespace arenaplan::packing
