#pragma once

#include <optional>

#include "jobs/outcome.h"

namespace arenaplan::jobs {

/// Reads a plan file for `graph`, and proves nothing. An Error names the file.
Result<Plan> read_plan(const Input& plan, const Graph& graph);

/// Proves `plan`, or without one the plan inside `input`. An unsafe plan is an Outcome with
/// violations; an Error means that one of the files is wrong, and names it.
Result<Outcome> check_input(const Input& input, const std::optional<Input>& plan);

/// The same for a graph that is no file. `name` stands for it in the summary.
Result<Outcome> check_graph(const std::string& name, Graph graph, const Input& plan_file);

/// A table's buffers, with any offsets in the file as their pins, not validated.
Result<Problem> read_buffers_and_offsets(const Input& input);

}  // namespace arenaplan::jobs
