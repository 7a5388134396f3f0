#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/engines/tflite_micro/plan_model.h"
#include "engines/tflite_micro/place.h"

namespace arenaplan::tflite_micro {

struct Rewritten {
  std::string file;  ///< With no plan in it yet.
  Program program;
  Placed placed;
  RewriteCost cost;
};

/// The rewrite with the least arena in total, or with a capacity, which is for that total, the
/// cheapest that fits. Empty if none beats `plain`, the placement of the program as it is.
Result<std::optional<Rewritten>> rewrite(std::string_view file, const Program& program,
                                         const Placed& plain, double max_extra_macs_percent,
                                         const PlanOptions& options);

/// The head plus tail that rewrite() should reach, found quickly and without placing anything.
Bytes estimate_rewrite(const Program& program, double max_extra_macs_percent);

}  // namespace arenaplan::tflite_micro
