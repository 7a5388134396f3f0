#pragma once

// What the runtime keeps in its arena besides the head.

#include "arenaplan/engines/tflite_micro/target.h"
#include "engines/tflite_micro/model.h"

namespace arenaplan::tflite_micro {

/// What one more operator adds to the tail, without its tensors. Cheap, like tail_per_tensor().
Bytes tail_of_operator(const Model& model, const Operator& op, const Target& target);
Bytes tail_per_tensor(const Target& target);

/// The whole tail, as the runtime reports it.
Bytes tail_bytes(const Model& model, const Target& target);

}  // namespace arenaplan::tflite_micro
