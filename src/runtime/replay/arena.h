#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "runtime/replay/block.h"

namespace arenaplan::replaying {

/// One mapping, and which of its bytes are in use. It alone decides whether a slot can be served,
/// so no plan and no trace can make two blocks share a byte. The caller locks.
class SlotArena {
 public:
  /// What it holds is added to `total`, which must outlive it.
  explicit SlotArena(std::atomic<Bytes>& total) : total_(total) {}
  SlotArena(const SlotArena&) = delete;
  SlotArena& operator=(const SlotArena&) = delete;
  ~SlotArena() { unmap(); }

  /// Makes it at least this long, if the system allows. It must be empty.
  bool reserve(Bytes bytes);
  Bytes bytes() const { return bytes_; }
  bool empty() const { return live_.empty(); }

  /// Null if those bytes are not all free and within the arena.
  Block* take(Bytes offset, Bytes bytes);
  void give_back(Block* block);

  /// Until the next reserve(), it holds only the pages of live blocks and serves no others.
  void vacate();

 private:
  struct Range {
    Bytes first;
    Bytes end;
  };

  void drop_gap_before(std::size_t index);
  void unmap();
  void hold(Bytes bytes);

  std::atomic<Bytes>& total_;
  std::byte* start_ = nullptr;
  Bytes bytes_ = 0;
  Bytes held_ = 0;
  std::vector<Range> live_;  ///< In order.
  bool vacated_ = false;
};

}  // namespace arenaplan::replaying
