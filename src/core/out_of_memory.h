#pragma once

#include <new>

#include "arenaplan/core/result.h"

namespace arenaplan {

/// Calls `work`, which returns a Result, and turns a std::bad_alloc into an Error. Without
/// exceptions, a failed `new` ends the process as it does everywhere else.
template <class Work>
auto catching_bad_alloc(const Work& work) -> decltype(work()) {
#if defined(__cpp_exceptions)
  try {
    return work();
  } catch (const std::bad_alloc&) {
    // Short enough to need no allocation itself.
    return Error{ErrorCode::out_of_memory, "out of memory"};
  }
#else
  return work();
#endif
}

}  // namespace arenaplan
