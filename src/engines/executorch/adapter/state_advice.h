// The advice to update state in place, where a program computes a changed copy and copies it back.
#pragma once

#include "engines/executorch/adapter/export_trials.h"

namespace arenaplan::executorch {

/// Empty if the exporter's `run_reinplace_pass` would remove no such copy. `judged` is safe.
std::optional<TriedExport> try_state_in_place(advice::Trials& trials, const JudgedProgram& judged,
                                              InPlaceResults in_place);

}  // namespace arenaplan::executorch
