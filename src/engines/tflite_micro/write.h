#pragma once

#include <string>
#include <string_view>

#include "arenaplan/check/check.h"
#include "arenaplan/core/result.h"
#include "engines/tflite_micro/schedule.h"

namespace arenaplan::tflite_micro {

/// `file`, from which `program` was read, with the plan's offsets and order of operators in it,
/// and a record of the program's target. Every other field keeps its meaning, known or not. A plan
/// and a record that it had are overwritten in place.
Result<std::string> write_model(std::string_view file, const Program& program,
                                const CheckedPlan& plan);

}  // namespace arenaplan::tflite_micro
