#pragma once

#include "core/out_of_memory.h"

namespace arenaplan::replaying {

/// Whether `work` ran to its end, rather than out of memory.
template <class Work>
bool completes(const Work& work) {
  const auto as_result = [&]() -> Result<void> {
    work();
    return {};
  };
  return catching_bad_alloc(as_result).has_value();
}

}  // namespace arenaplan::replaying
