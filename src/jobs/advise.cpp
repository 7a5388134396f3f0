#include "jobs/advise.h"

namespace arenaplan::jobs {

void advise(Outcome& outcome, const PlanOptions& /*options*/) { outcome.summary.advice.emplace(); }

bool is_cheap_to_advise(const Outcome& /*outcome*/) { return false; }

}  // namespace arenaplan::jobs
