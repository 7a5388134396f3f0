// What `backend_config()` leaves of the work that the exporter's own folding would remove.
//
// These are the rules of python/arenaplan/executorch/_folding.py, as far as a file shows them.
// Where it does not, a call counts as left, and a result as stored.
#pragma once

#include "engines/executorch/liveness/constants.h"
#include "engines/executorch/liveness/proof.h"

namespace arenaplan::executorch {

struct FoldingLimits {
  ConstantWork unlimited;   ///< What it folds if `max_growth` is large enough.
  ConstantWork by_default;  ///< The part of that which it folds with the default.
  Bytes growth = 0;         ///< What `unlimited` adds to the constants, as `max_growth` counts it.
  Bytes constants = 0;      ///< The bytes of which `max_growth` is a fraction.
  bool has_free_fold = false;  ///< An expression adds nothing, so no `max_growth` has left it.
};

/// Whether methods share state, in which case `backend_config()` folds no buffer.
bool shares_state(const JudgedProgram& judged);

/// `all` is the constant work of the method at `index`.
FoldingLimits find_folding_limits(const JudgedProgram& judged, std::size_t index,
                                  const ConstantWork& all, bool is_state_shared);

}  // namespace arenaplan::executorch
