#pragma once

#include <optional>

#include "jobs/outcome.h"

namespace arenaplan::jobs {

/// Proves `plan`, or without one the plan inside `input`. An unsafe plan is an Outcome with
/// violations; an Error means that one of the files is wrong, and names it.
Result<Outcome> check_input(const Input& input, const std::optional<Input>& plan);

}  // namespace arenaplan::jobs
