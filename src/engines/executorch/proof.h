// The checker's verdict on a program's lifetimes, in the program's own terms.
#pragma once

#include "arenaplan/engines/executorch/check_program.h"
#include "engines/executorch/lifetimes.h"

namespace arenaplan::executorch {

struct Fault {
  std::uint32_t buffer = 0;
  /// One side is the result of a branch, which the stock exporter is known to let go too soon.
  bool follows_branch = false;
  Violation violation;
  bool is_on_state = false;
};

struct MethodProof {
  Lifetimes lifetimes;
  std::vector<Fault> faults;
};

/// One for each method.
Result<std::vector<MethodProof>> prove(const Program& program);

ProgramVerdict to_verdict(const Program& program, const std::vector<MethodProof>& proofs);

}  // namespace arenaplan::executorch
