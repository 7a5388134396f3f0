#include "pack/streams/builder.h"

#include <algorithm>
#include <functional>

#include "pack/layout.h"
#include "pack/tidy.h"

namespace arenaplan::packing {
namespace {

constexpr Work work_per_rival = 3;
constexpr Work work_per_word = 5;
constexpr Work work_per_turn = 100;
constexpr Work work_per_settling = 20;

}  // namespace

Builder::Builder(const Problem& problem, const Conflicts& conflicts)
    : problem_(problem),
      conflicts_(conflicts),
      grain_(common_alignment(problem)),
      items_(problem.buffers.size()),
      obstacles_(items_.size()),
      waiting_(items_.size() / block_size + 1),
      rivals_(items_.size()) {
  for (BufferId id = 0; id < items_.size(); ++id) {
    items_[id].size = problem.buffers[id].size;
    const std::optional<Bytes> pin = problem.buffers[id].pinned_offset;
    if (!pin) continue;
    items_[id].floor = *pin;
    waiting_[id / block_size] |= bit_of(id);
  }
  for (BufferId id = 0; id < items_.size(); ++id) {
    if (!problem.buffers[id].pinned_offset) list_obstacles(id);
  }
}

/// For this, the pins are what waits.
void Builder::list_obstacles(BufferId id) {
  std::vector<Obstacle> pins;
  for (const auto& [block, bits] : conflicts_.of(id)) {
    for_each_in_block(block, bits & waiting_[block], [&](BufferId pin) {
      pins.emplace_back(items_[pin].floor, items_[pin].floor + items_[pin].size);
    });
  }
  std::sort(pins.begin(), pins.end());
  work_ += 2 * work_per_settling * static_cast<Work>(pins.size());
  std::vector<Obstacle>& merged = obstacles_[id];
  for (const Obstacle& pin : pins) {
    if (merged.empty() || pin.first - merged.back().second >= items_[id].size) {
      merged.push_back(pin);
    }
    merged.back().second = std::max(merged.back().second, pin.second);
  }
}

Bytes Builder::build(std::span<const Bytes> head_starts, Deadline& deadline) {
  std::fill(waiting_.begin(), waiting_.end(), 0);
  std::size_t left = 0;
  for (BufferId id = 0; id < items_.size(); ++id) {
    if (problem_.buffers[id].pinned_offset) continue;
    items_[id].floor = 0;
    items_[id].head_start = head_starts[id];
    settle(id);
    waiting_[id / block_size] |= bit_of(id);
    ++left;
  }
  turns_.clear();
  for (BufferId block = 0; block < waiting_.size(); ++block) turns_.emplace_back(-unbounded, block);

  Bytes height = 0;
  for (; left > 0; --left) {
    if (deadline.passed_lately()) return unbounded;
    BufferId id = next_in_turn();
    for (BufferId lower = lowest_beneath(id); lower != id; lower = lowest_beneath(id)) id = lower;
    place(id);
    height = std::max(height, items_[id].floor + items_[id].size);
  }
  return height;
}

std::vector<Bytes> Builder::offsets() const {
  std::vector<Bytes> offsets(items_.size());
  for (BufferId id = 0; id < offsets.size(); ++id) offsets[id] = offset(id);
  return offsets;
}

/// Lifts the floor to the next offset that is aligned and clear of pins.
void Builder::settle(BufferId id) {
  work_ += work_per_settling;
  Item& item = items_[id];
  const Bytes alignment = problem_.buffers[id].alignment;
  const std::vector<Obstacle>& obstacles = obstacles_[id];
  auto next = std::partition_point(obstacles.begin(), obstacles.end(),
                                   [&](const Obstacle& pin) { return pin.second <= item.floor; });
  item.floor = align_up(item.floor, alignment);
  for (; next != obstacles.end() && next->first < item.floor + item.size; ++next) {
    item.floor = std::max(item.floor, align_up(next->second, alignment));
  }
  item.ceiling = next == obstacles.end() ? unbounded : next->first - item.size;
  if (grain_ % alignment != 0) item.ceiling = item.floor;
}

/// Floors only rise, so a block is looked at only when its entry comes first.
BufferId Builder::next_in_turn() {
  while (true) {
    work_ += work_per_turn;
    const BufferId block = turns_.front().second;
    Turn first{unbounded, 0};
    for_each_in_block(block, waiting_[block], [&](BufferId id) {
      const Bytes turn = items_[id].turn();
      first.second = turn < first.first ? id : first.second;
      first.first = std::min(first.first, turn);
    });
    if (first.first == turns_.front().first) return first.second;
    std::pop_heap(turns_.begin(), turns_.end(), std::greater<>());
    turns_.back().first = first.first;
    std::push_heap(turns_.begin(), turns_.end(), std::greater<>());
    if (turns_.front().second == block) return first.second;
  }
}

/// Lists the waiting rivals. Returns the first in turn that fits below `id`, or else `id`.
BufferId Builder::lowest_beneath(BufferId id) {
  const Bytes floor = items_[id].floor;
  Turn first{unbounded, id};
  std::size_t count = 0;
  for (const auto& [block, bits] : conflicts_.of(id)) {
    for_each_in_block(block, bits & waiting_[block], [&](BufferId rival) {
      rivals_[count++] = rival;
      const Item& item = items_[rival];
      if (item.floor + item.size <= floor) first = std::min(first, {item.turn(), rival});
    });
  }
  rival_count_ = count;
  work_ += work_per_rival * static_cast<Work>(count) +
           work_per_word * static_cast<Work>(conflicts_.of(id).size());
  return first.second;
}

void Builder::place(BufferId id) {
  waiting_[id / block_size] &= ~bit_of(id);
  const Bytes end = align_up(items_[id].floor + items_[id].size, grain_);
  for (const BufferId rival : std::span(rivals_).first(rival_count_)) {
    Item& item = items_[rival];
    item.floor = std::max(item.floor, end);
    if (item.floor > item.ceiling) settle(rival);
  }
}

}  // namespace arenaplan::packing
