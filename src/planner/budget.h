#pragma once

#include <algorithm>
#include <chrono>

#include "arenaplan/pack/pack.h"

namespace arenaplan::planner {

/// Deals one Effort out to several searches that run in turn.
class Budget {
 public:
  explicit Budget(Effort effort) : effort_(std::move(effort)) {}

  /// An effort that may take this fraction of the time that is left.
  Effort share(double fraction) const {
    Effort part = effort_;
    if (part.time_limit) part.time_limit = seconds_left() * fraction;
    return part;
  }

  bool is_spent() const {
    if (effort_.time_limit && seconds_left() == 0) return true;
    return effort_.should_stop && effort_.should_stop();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double seconds_left() const {
    const std::chrono::duration<double> used = Clock::now() - start_;
    return std::max(0.0, *effort_.time_limit - used.count());
  }

  Effort effort_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace arenaplan::planner
