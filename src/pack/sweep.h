#pragma once

#include "arenaplan/model/problem.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// Allocates in order of birth, as a heap would, above all pins and with no use of gaps or permits.
/// It is loose, but several times as quick as a skyline.
Layout pack_in_one_sweep(const Problem& problem);

}  // namespace arenaplan::packing
