// Advice that takes a new export: the program that it would give is made here, planned and proved.
#pragma once

#include <optional>

#include "advice/trials.h"
#include "engines/executorch/plan/plan.h"

namespace arenaplan::executorch {

struct TriedExport {
  report::Advice advice;  ///< Without its figures.
  Summary after;
};

/// `changed` has the arenas of `trials.before()`. No file is written. Empty as Trials::run() is.
std::optional<Summary> try_export(advice::Trials& trials, const Program& changed,
                                  InPlaceResults in_place);

/// Of all arenas.
Bytes planned_bytes(const Summary& summary);

/// One line on the change that saves most, if that is over a tenth of the planned bytes.
std::string hint_on_exports(const Summary& before, const std::vector<TriedExport>& tried);

}  // namespace arenaplan::executorch
