#pragma once

#include <cstdint>
#include <vector>

#include "arenaplan/model/graph.h"
#include "planner/chains.h"

namespace arenaplan::planner {

/// Which op is ordered before which, as a vector clock for each op: a number for each stream, where
/// a matrix would take one for each op.
class Clocks {
 public:
  /// `order` gives the order within each stream, and must respect the method's dependencies.
  Clocks(const Method& method, const Chains& chains, const std::vector<OpId>& order);

  std::uint32_t stream(OpId op) const { return stream_[op]; }

  /// Every op, each after all that it waits for on any stream.
  const std::vector<OpId>& order() const { return order_; }

  /// How many ops of a stream are certain to have finished once this one has.
  std::uint32_t at_finish(OpId op, std::uint32_t of_stream) const {
    return finished_[op * stream_count_ + of_stream];
  }

  /// How many are certain to have finished when it starts.
  std::uint32_t at_start(OpId op, std::uint32_t of_stream) const {
    return at_finish(op, of_stream) - (of_stream == stream_[op] ? 1 : 0);
  }

  bool is_before(OpId a, OpId b) const {
    return at_finish(a, stream_[a]) <= at_start(b, stream_[a]);
  }

 private:
  std::size_t stream_count_ = 0;
  std::vector<std::uint32_t> stream_;
  std::vector<std::uint32_t> finished_;
  std::vector<OpId> order_;
};

}  // namespace arenaplan::planner
