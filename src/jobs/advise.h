#pragma once

#include "arenaplan/planner/planner.h"
#include "jobs/outcome.h"

namespace arenaplan::jobs {

/// Sets the summary's advice, by planning again with each change. The outcome has been explained,
/// and was planned with `options`, except that their time limit is now what is left for advice.
void advise(Outcome& outcome, const PlanOptions& options);

/// Whether advise() is sure to take no more than a moment. It depends on no clock.
bool is_cheap_to_advise(const Outcome& outcome);

}  // namespace arenaplan::jobs
