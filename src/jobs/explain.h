#pragma once

#include <optional>

#include "jobs/outcome.h"
#include "report/memory_map.h"

namespace arenaplan::jobs {

/// What was judged, proved or not. It has an arena for each of the summary's.
Result<report::MemoryMap> map_of(const Outcome& outcome);

/// The plan that a model came with, with the same arenas, if it has been planned anew.
std::optional<report::MemoryMap> map_before(const Outcome& outcome);

/// Gives each arena of the summary its explanation, unless the plan was refused.
void explain(Outcome& outcome);

}  // namespace arenaplan::jobs
