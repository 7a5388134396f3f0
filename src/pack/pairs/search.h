#pragma once

#include "arenaplan/model/problem.h"
#include "pack/attempt.h"
#include "pack/clashes.h"
#include "pack/deadline.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// An exact search that decides, clash by clash, which buffer lies higher, and learns from each
/// failure. It suits any tidy problem in which few buffers are live together. `guide` need not
/// exist() nor fit; layouts like it are tried first. Two pins are never held against each other.
Answer search_pairs(const Problem& problem, const Clashes& clashes, const Layout& guide,
                    const Question& question, Deadline& deadline);

}  // namespace arenaplan::packing
