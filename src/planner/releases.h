#pragma once

#include <vector>

#include "arenaplan/model/plan.h"
#include "planner/chains.h"

namespace arenaplan::planner {

/// One release for each chain of temporaries, with every reader of the chain listed in `order`.
std::vector<Release> find_releases(const Method& method, const Chains& chains,
                                   const std::vector<OpId>& order);

}  // namespace arenaplan::planner
