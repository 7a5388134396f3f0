#pragma once

#include <string>
#include <vector>

#include "arenaplan/model/problem.h"

namespace arenaplan::jobs {

/// What is valid in a table, and yet most likely not what its author meant.
std::vector<std::string> notes_on(const Problem& table);

}  // namespace arenaplan::jobs
