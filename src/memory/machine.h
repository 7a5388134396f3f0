#pragma once

#include "arenaplan/core/bytes.h"

namespace arenaplan {

Bytes page_bytes();

/// Memory and swap together, as far as one mapping could cover them.
Bytes machine_bytes();

}  // namespace arenaplan
