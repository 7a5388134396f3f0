#pragma once

// What kernels ask for while they run. Read from tflite-micro at 90b983c and CMSIS-NN at 99f736a6.

#include <vector>

#include "arenaplan/core/result.h"
#include "engines/tflite_micro/model.h"

namespace arenaplan::tflite_micro {

/// The sizes that the kernel asks for, in order. For `any` they are the reference kernel's. For
/// CMSIS-NN they are the plain C path's on 64 bits, and the largest of any path's on 32. Fails if
/// the operator lacks a tensor or a dimension that they depend on.
Result<std::vector<Bytes>> scratch_requests(const Model& model, const Operator& op,
                                            const Target& target = {});

/// What its scratch must be aligned to, on any path of the library and on the reference kernel.
Bytes scratch_alignment(const Model& model, const Operator& op, Kernels kernels);

/// False for a custom operator that the stock runtime does not have.
bool scratch_is_known(const Operator& op);

}  // namespace arenaplan::tflite_micro
