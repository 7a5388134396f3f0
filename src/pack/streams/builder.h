#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "pack/streams/conflicts.h"

namespace arenaplan::packing {

/// Builds layouts from the bottom up. A buffer's floor is its lowest offset above all its rivals
/// that are placed. The next to be placed is the one whose floor less its head start is least,
/// once the room that it would leave below itself is filled.
class Builder {
 public:
  /// Both must outlive this.
  Builder(const Problem& problem, const Conflicts& conflicts);

  /// Returns the highest end of a buffer that is not pinned, or `unbounded` if time runs out.
  Bytes build(std::span<const Bytes> head_starts, Deadline& deadline);

  // As the last build() left them.
  Bytes offset(BufferId id) const { return items_[id].floor; }
  std::vector<Bytes> offsets() const;
  Work work() const { return work_; }

 private:
  struct Item {
    Bytes floor = 0;
    Bytes ceiling = 0;  ///< A floor up to this needs no look at pins or alignment.
    Bytes size = 0;
    Bytes head_start = 0;

    Bytes turn() const { return floor - head_start; }
  };
  /// The bytes [first, second) that pins take.
  using Obstacle = std::pair<Bytes, Bytes>;
  /// No buffer of the block has a turn before this one.
  using Turn = std::pair<Bytes, BufferId>;

  void list_obstacles(BufferId id);
  void settle(BufferId id);
  BufferId next_in_turn();
  BufferId lowest_beneath(BufferId id);
  void place(BufferId id);

  const Problem& problem_;
  const Conflicts& conflicts_;
  Bytes grain_;
  std::vector<Item> items_;
  std::vector<std::vector<Obstacle>> obstacles_;  ///< Disjoint, lowest first.
  std::vector<std::uint64_t> waiting_;            ///< By block.
  std::vector<Turn> turns_;                       ///< A heap, with an entry for each block.
  std::vector<BufferId> rivals_;  ///< Begins with those that wait, of the buffer to be placed.
  std::size_t rival_count_ = 0;
  Work work_ = 0;
};

}  // namespace arenaplan::packing
