#pragma once

#include "pack/dice.h"
#include "pack/layout.h"
#include "pack/streams/conflicts.h"

namespace arenaplan::packing {

/// Lowers a layout of a long problem by packing again what is born near its highest buffer, with
/// everything else pinned, until it is within `goal` or about `work` is done.
void lower_by_windows(const Problem& problem, const Conflicts& conflicts, Layout& layout,
                      Bytes goal, Work work, Dice& dice, Deadline& deadline);

}  // namespace arenaplan::packing
