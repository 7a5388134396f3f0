#pragma once

#include <string>
#include <string_view>

#include "arenaplan/check/check.h"

namespace arenaplan {

/// What firmware needs besides the plan, for a runtime that keeps data of its own in the arena.
struct ModelHeader {
  Bytes arena_bytes = 0;
  int target_bits = 0;
  bool is_rewritten = false;
  bool refuses_cmsis_nn = false;
  std::string_view model;  ///< The file to embed, or empty.
};

/// As in c_header.h, with those too.
std::string write_c_header(const CheckedPlan& checked, std::string_view prefix,
                           const ModelHeader& model);

}  // namespace arenaplan
