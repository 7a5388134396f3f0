#pragma once

// All that is known about what kernels do with memory. Read from tflite-micro at 90b983c.

#include <optional>
#include <string>
#include <vector>

#include "arenaplan/core/result.h"
#include "engines/tflite_micro/model.h"

namespace arenaplan::tflite_micro {

/// The sizes that the reference kernel asks for, in order, on a 64-bit target. Fails if the
/// operator lacks a tensor or a dimension that they depend on.
Result<std::vector<Bytes>> scratch_requests(const Model& model, const Operator& op);

/// Whether it is of int8 or int16.
bool is_quantized(const ModelTensor& tensor);

/// False for a custom operator that the stock runtime does not have.
bool scratch_is_known(const Operator& op);

/// Whether its one output is a byte-for-byte copy of its first input, both being activations. The
/// two may then have one address, whatever the kernel library.
bool copies_its_input(const Model& model, const Operator& op);

/// Whether it may do more than read its inputs and write its outputs, so that no operator may be
/// moved past it. A custom one may even end the run early.
bool has_hidden_effects(const Operator& op);

/// Why the file does not tell which bytes the operator uses or when, if it does not.
std::optional<std::string> doubt_about(const Model& model, const Operator& op);

}  // namespace arenaplan::tflite_micro
