#pragma once

#include "arenaplan/runtime/release_tracker.h"

namespace arenaplan {

/// The method must be valid and the releases' ids in range. Nothing else about them need be right.
struct ReleaseTracker::Unproved {};

}  // namespace arenaplan
