#pragma once

// All that planning, checking and rehearsing do differently for a .tflite model.

#include <optional>

#include "arenaplan/planner/planner.h"
#include "jobs/outcome.h"
#include "jobs/rehearse.h"

namespace arenaplan::jobs {

/// An Error of these three names the file that is wrong.
Result<Outcome> plan_tflite(const Input& input, const PlanOptions& options);
Result<Outcome> check_tflite(const Input& input, const std::optional<Input>& plan_file);
Result<Candidate> tflite_candidate(const Input& input, const std::optional<Input>& plan_file);

/// What the runtime makes of a file, on the target that the flags name.
Result<report::MemoryMap> map_of_tflite(std::string_view file, const ModelFlags& flags);

}  // namespace arenaplan::jobs
