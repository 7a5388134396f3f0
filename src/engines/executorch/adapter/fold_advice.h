// The advice to compute at export what a program computes from constants on every run.
#pragma once

#include "engines/executorch/adapter/export_trials.h"

namespace arenaplan::executorch {

/// The ways to fold, those that store least first. Each saves more than the one before it.
/// `judged` is safe.
std::vector<TriedExport> try_folding(advice::Trials& trials, const JudgedProgram& judged,
                                     InPlaceResults in_place);

}  // namespace arenaplan::executorch
