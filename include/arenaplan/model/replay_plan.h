#pragma once

// What a Replay has learnt of one kind of run, as a plain value that can be saved.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/result.h"

namespace arenaplan {

/// Every block is aligned to this, and has this many bytes of bookkeeping in front of it.
inline constexpr Bytes replay_alignment = 64;
inline constexpr std::size_t max_replay_requests = std::size_t{1} << 16;  ///< In one plan.
inline constexpr Bytes max_replay_bytes = Bytes{1} << 40;  ///< For a size or an offset.

struct ReplayRequest {
  Bytes size = 0;  ///< The most that it may ask for.
  /// How many requests the run had made when this one was freed. Empty if it outlives the run.
  std::optional<std::uint32_t> freed;
  /// Of its slot, which is replay_alignment + size bytes long. Empty if the pool serves it.
  std::optional<Bytes> offset;

  friend bool operator==(const ReplayRequest&, const ReplayRequest&) = default;
};

struct ReplayPlan {
  std::uint64_t key = 0;                ///< The one that its runs were given.
  std::vector<ReplayRequest> requests;  ///< In the order in which they are made.

  friend bool operator==(const ReplayPlan&, const ReplayPlan&) = default;
};

/// Refuses a plan that passes a limit above, frees a request before it is made or gives a slot to
/// one that outlives the run, and names the request. Whether slots collide is for the checker.
Result<void> validate(const ReplayPlan& plan);

}  // namespace arenaplan
