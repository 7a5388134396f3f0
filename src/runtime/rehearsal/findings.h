#pragma once

#include <optional>

#include "arenaplan/runtime/rehearse.h"
#include "runtime/rehearsal/schedule.h"
#include "runtime/rehearsal/script.h"

namespace arenaplan::rehearsal {

/// A wrong byte, as a run saw it.
struct Finding {
  StepId step = 0;
  Piece piece;                 ///< It starts at that byte.
  std::optional<Stamp> found;  ///< The write whose pattern was there, if that can be told.
};

Corruption describe(const Script& script, RehearsalMode mode, Schedule schedule,
                    const Finding& finding);

}  // namespace arenaplan::rehearsal
