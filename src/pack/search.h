#pragma once

#include "arenaplan/model/problem.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// Tries one method after another on a tidy problem that is not empty, cheapest first, until a
/// layout has at most `goal` bytes. There may be none if the deadline passes. `share`, up to
/// 1, is how much of the fixed allowance of work for small problems this one gets.
Layout search(const Problem& problem, Bytes goal, double share, Deadline& deadline);

/// One skyline over the in-place chains, for when the deadline has passed with no layout found.
Layout search_once(const Problem& problem);

/// The best of a few orders of first fit; none if too many buffers are live together.
Layout search_first_fit(const Problem& problem, Bytes goal, Deadline& deadline);

}  // namespace arenaplan::packing
