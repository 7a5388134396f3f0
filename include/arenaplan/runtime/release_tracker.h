#pragma once

#include <functional>
#include <memory>
#include <span>

#include "arenaplan/check/check.h"
#include "arenaplan/memory/stream.h"

namespace arenaplan {

/// Tells an engine that allocates as it goes when to free: once in each run for each owner that the
/// plan releases, as soon as its consumers and the ops that yield its chain have finished on the
/// device. One tracker follows one run of one method at a time. Any thread may call it.
class ReleaseTracker {
 public:
  /// Runs inside the call that found the owner free, so on any thread and on several at once. It
  /// must not throw, or call the tracker.
  using OnRelease = std::function<void(TensorId owner)>;

  /// Fails for a plan that says nothing about releases.
  static Result<ReleaseTracker> create(const CheckedPlan& plan, std::size_t method,
                                       OnRelease on_release);

  /// Rehearsal's key to releases that nobody has proved. It is not defined in any public header.
  struct Unproved;
  static Result<ReleaseTracker> create(const Method& method, std::span<const Release> releases,
                                       OnRelease on_release, Unproved key);

  ReleaseTracker(ReleaseTracker&&) noexcept;
  ReleaseTracker& operator=(ReleaseTracker&&) noexcept;
  /// Releases nothing. Call end_run() first.
  ~ReleaseTracker();

  /// The op has really finished. This allocates nothing and takes no lock. Reporting an op twice in
  /// one run is an error, and changes nothing.
  Result<void> finished(OpId op);
  /// The op is only queued, and will have finished when `event` is done. It counts from the poll()
  /// or end_run() that finds it so.
  Result<void> finished(OpId op, std::shared_ptr<Event> event);

  /// Counts the ops whose events are done, without waiting for any.
  Result<void> poll();

  /// Waits for the events that are left, releases what remains, and is ready for the next run. Call
  /// it after the last finished() has returned. Ops that were never reported are taken not to have
  /// started, so it also ends a run that failed, where `on_release` may be given owners that the
  /// engine never allocated. If an event fails, nothing that may still be in use is released.
  Result<void> end_run();

 private:
  class State;
  explicit ReleaseTracker(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace arenaplan
