#pragma once

#include "pack/attempt.h"
#include "pack/deadline.h"
#include "pack/valleys/puzzle.h"

namespace arenaplan::packing {

/// An exact search that fills the valleys of the skyline. It says `impossible` only of a puzzle
/// that is_exact(). docs/solver.md gives the method.
Answer search_valleys(const Puzzle& puzzle, const Question& question, Deadline& deadline);

}  // namespace arenaplan::packing
