#pragma once

// What the runtime keeps in its arena besides the head.

#include <string>
#include <vector>

#include "arenaplan/engines/tflite_micro/target.h"
#include "engines/tflite_micro/file/model.h"
#include "engines/tflite_micro/runtime_model/layout.h"

namespace arenaplan::tflite_micro {

/// What one more operator adds to the tail, without its tensors. Cheap, like tail_per_tensor().
Bytes tail_of_operator(const Model& model, const Operator& op, const Target& target);
Bytes tail_per_tensor(const Target& target);

/// The whole tail, as the runtime reports it, with every variable in it.
Bytes tail_bytes(const Model& model, const Target& target);

/// The smallest arena in which the program loads with such a head: head plus tail, or more where
/// starting up takes more room than the head. A multiple of `arena_alignment`.
Bytes arena_total(const Program& program, Bytes head_bytes);

struct ArenaSize {
  Bytes head = 0;
  Bytes tail = 0;
  Bytes total = 0;
};

/// The same for a layout, which may have variables in its head.
ArenaSize arena_size(const Program& program, const Layout& layout);

/// What the runtime asks for, without the padding between.
struct TailCauses {
  Bytes allocator = 0;
  Bytes tensors = 0;    ///< A record for each.
  Bytes operators = 0;  ///< Their nodes, options, state and scratch handles, and the subgraphs.
  Bytes arrays = 0;     ///< What kernels prepare, which is mostly for each channel.
  Bytes variables = 0;
  Bytes ports = 0;  ///< The descriptions of the model's inputs and outputs.
};

/// `offsets` is as in a Layout.
TailCauses tail_causes(const Program& program, const std::vector<std::optional<Bytes>>& offsets);

/// How many the tail has room for.
std::int64_t count_resource_variables(const Model& model);

/// The part of a tail that models on one allocator share.
Bytes allocator_bytes(const Target& target);

/// False if some scratch is the most that any core takes, or is not known.
bool head_is_exact(const Program& program);

/// Which of those sizes are not exact and why, a sentence each.
std::vector<std::string> what_is_estimated(const Program& program);

}  // namespace arenaplan::tflite_micro
