#pragma once

// How far each kernel library lets an output lie on an input.

#include <vector>

#include "arenaplan/engines/tflite_micro/target.h"
#include "engines/tflite_micro/model.h"

namespace arenaplan::tflite_micro {

/// What holds on every code path of the library. It is empty for an operator that has no rule, and
/// for one whose tensors are not what its rule expects. Cheap: the rewriter asks it very often.
std::vector<MayOverwrite> allowed_overlaps(const Model& model, const Operator& op, Kernels kernels);

}  // namespace arenaplan::tflite_micro
