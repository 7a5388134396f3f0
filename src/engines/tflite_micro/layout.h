#pragma once

// Where the stock runtime puts things: a model of its lifetimes and of its greedy planner.

#include <optional>
#include <vector>

#include "arenaplan/core/result.h"
#include "engines/tflite_micro/schedule.h"

namespace arenaplan::tflite_micro {

/// All that a .tflite file can say about its head.
struct OfflinePlan {
  std::vector<OpId> order;     ///< Every step once.
  std::vector<Bytes> offsets;  ///< For each of the model's tensors, or `online`.
};

/// The head as the runtime fills it.
struct Layout {
  std::vector<OpId> order;
  /// By TensorId, scratch included. Empty for what is not in the head.
  std::vector<std::optional<Bytes>> offsets;
  Bytes head_bytes = 0;
};

/// The plan that the file holds, in which everything may be `online`.
OfflinePlan plan_in_file(const Program& program);

/// A tensor's size, or a scratch request's, as the runtime rounds it.
Bytes arena_bytes(const Program& program, TensorId id);

/// Places what the plan leaves open, exactly as the runtime does.
Layout lay_out(const Program& program, const OfflinePlan& plan);

/// Refuses a head that the runtime's own arithmetic cannot hold.
Result<void> require_addressable(const Layout& layout);

/// The runtime decides whether a variable gets room in the tail by reading the plan at the
/// variable's index in its own subgraph. Past the first subgraph, that is another tensor's entry.
struct MisreadEntry {
  TensorId variable = 0;
  TensorId entry = 0;  ///< Unless this is `online` too, an `online` variable gets no memory.
};
std::vector<MisreadEntry> misread_entries(const Model& model);

/// The plan to write so as to put the tensors at `offsets`, which is by TensorId. Variables, and
/// whatever else must be left to the runtime, are `online`.
OfflinePlan to_offline_plan(const Program& program, std::vector<OpId> order,
                            const std::vector<std::optional<Bytes>>& offsets);

}  // namespace arenaplan::tflite_micro
