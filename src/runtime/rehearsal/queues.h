#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "arenaplan/memory/device_allocator.h"

namespace arenaplan::rehearsal {

/// The real queues behind a method's streams. A queue copies only its own device's memory, so a
/// stream has one for each device that it touches, and events keep them in step.
class Queues {
 public:
  explicit Queues(std::uint32_t streams) : queues_(streams), latest_(streams) {}
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;
  ~Queues();

  /// From now on each piece of work waits for the one before, whatever its stream.
  void take_turns() { takes_turns_ = true; }
  /// From now on streams run side by side, once open_gate() has let them all go at once.
  void run_freely() {
    takes_turns_ = false;
    is_gated_ = true;
  }
  void open_gate();

  /// Where the next work of `stream` on `device` goes. With no device, any queue will do.
  Result<std::shared_ptr<Stream>> enter(std::uint32_t stream, DeviceAllocator* device);
  /// The same queue, for no work yet.
  Result<std::shared_ptr<Stream>> queue(std::uint32_t stream, DeviceAllocator* device);

  /// Opens the gate, and blocks until all work has finished.
  Result<void> drain();

 private:
  std::vector<std::map<DeviceAllocator*, std::shared_ptr<Stream>>> queues_;
  std::vector<std::shared_ptr<Stream>> latest_;  ///< By stream; while they take turns, the first.
  std::vector<std::unique_ptr<Hold>> gate_;
  bool takes_turns_ = true;
  bool is_gated_ = false;
};

}  // namespace arenaplan::rehearsal
