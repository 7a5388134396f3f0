#pragma once

#include <chrono>

#include "arenaplan/pack/pack.h"

namespace arenaplan::packing {

/// The caller's time limit and wish to stop. Once it has passed, it stays so.
class Deadline {
 public:
  /// One that never passes, for work that must be finished.
  Deadline() = default;
  /// `effort` must outlive this.
  explicit Deadline(const Effort& effort) : effort_(&effort) {}

  bool passed() {
    if (passed_ || effort_ == nullptr) return passed_;
    passed_ = (effort_->time_limit && seconds() >= *effort_->time_limit) ||
              (effort_->should_stop && effort_->should_stop());
    return passed_;
  }

  /// For inner loops: really looks only now and then.
  bool passed_lately() { return ++polls_ % 256 == 0 ? passed() : passed_; }

 private:
  using Clock = std::chrono::steady_clock;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  const Effort* effort_ = nullptr;
  Clock::time_point start_ = Clock::now();
  unsigned polls_ = 0;
  bool passed_ = false;
};

}  // namespace arenaplan::packing
