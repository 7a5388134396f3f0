#pragma once

#include <memory>
#include <string>
#include <vector>

#include "arenaplan/check/check.h"
#include "arenaplan/core/plan_table.h"

namespace arenaplan::runtime {

/// The table that a generated header would hold. It keeps all that it points to alive.
std::shared_ptr<const arenaplan_table> table_of(const CheckedPlan& checked);

/// A table of arenas, and of methods that have only a name.
std::shared_ptr<const arenaplan_table> table_of(std::vector<Arena> arenas,
                                                std::vector<std::string> methods);

}  // namespace arenaplan::runtime
