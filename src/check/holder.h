#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "check/byte_map.h"
#include "check/owners.h"

namespace arenaplan::checker {

/// An owner, a piece of a piecewise owner, or an op's scratch, in its arena.
struct Holder {
  std::uint32_t arena = 0;
  Range range;
  std::span<const Touch> touches;  ///< Never empty, and in the order of Ordering::sequence().
  std::vector<const Touch*> last;  ///< On each stream, and the end's. Set when it claims.
  /// A piece's `touches` are only its first and its last. These are all those of its owner.
  std::span<const Touch> of_chain;

  bool is_piece() const { return touches.data() != of_chain.data(); }
};

}  // namespace arenaplan::checker
