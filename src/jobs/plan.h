#pragma once

// Read, plan and check, whatever the kind of input. A plan that is unsafe or does not fit is an
// Outcome that says so; an Error means that the input or the options are wrong.

#include <string>

#include "arenaplan/planner/planner.h"
#include "jobs/outcome.h"

namespace arenaplan::jobs {

/// A time limit counts from when the input was opened, and the search leaves room within it for
/// the proof and for the `outputs` files that the caller will save.
Result<Outcome> plan_input(Input input, const PlanOptions& options, std::size_t outputs = 0);

/// `name` stands for the file's name in the summary. A time limit leaves room for the proof.
Result<Outcome> plan_graph(const std::string& name, Graph graph, const PlanOptions& options);
Result<Outcome> plan_problem(const std::string& name, Problem problem, const PlanOptions& options);

}  // namespace arenaplan::jobs
