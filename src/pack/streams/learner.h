#pragma once

#include "pack/layout.h"
#include "pack/streams/conflicts.h"

namespace arenaplan::packing {

/// Builds one layout after another, and gives what lay high in each a head start in the next,
/// until one is within the capacity or the work is done. Answers with the lowest, within it or
/// not, whose `bytes` leave out the pins: no search can lower those.
Answer learn_layout(const Problem& problem, const Conflicts& conflicts, const Question& question,
                    Deadline& deadline);

}  // namespace arenaplan::packing
