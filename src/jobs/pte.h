#pragma once

// All that planning and checking do differently for an ExecuTorch program.

#include <optional>

#include "arenaplan/planner/planner.h"
#include "jobs/outcome.h"

namespace arenaplan::jobs {

/// An Error of these two names the file that is wrong.
Result<Outcome> plan_pte(const Input& input, const PlanOptions& options);
Result<Outcome> check_pte(const Input& input, const std::optional<Input>& plan_file);

/// The plan in a file, safe or not.
Result<report::MemoryMap> map_of_pte(std::string_view file);

}  // namespace arenaplan::jobs
