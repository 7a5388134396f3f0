// What a method computes from constants alone on every run, and the method without that work.
#pragma once

#include "engines/executorch/liveness/owners.h"

namespace arenaplan::executorch {

/// The work that an exporter could do once instead.
struct ConstantWork {
  std::vector<StepId> steps;      ///< In order.
  std::vector<bool> is_computed;  ///< By value: a result of those steps, or a view of one.
  std::vector<OwnerId> stored;    ///< The results that other steps read, which become constants.
  std::vector<ValueId> dropped;   ///< The constants that those steps read. Other steps may too.
  std::vector<ValueId> kept;      ///< The constants that other steps read.
};

/// It leaves out what the exporter's constant propagation does: `aten::full`, kernels that are not
/// PyTorch's own, such as dequantisation, and all inside a branch or a loop. State, random numbers
/// and the method's outputs are never constant. Nor are the results of the steps in `left`.
ConstantWork find_constant_work(const Method& method, const Ownership& found,
                                const std::set<StepId>& left = {});

/// `work` is of `method`. The values keep their numbers.
Method without(const ConstantWork& work, Method method);

/// `steps` are in order. Jumps follow their instructions.
Method without_steps(const std::vector<StepId>& steps, Method method);

}  // namespace arenaplan::executorch
