#include "pack/windows.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "pack/dice.h"
#include "pack/lanes.h"
#include "pack/skyline.h"
#include "pack/tidy.h"
#include "pack/valleys/search.h"

namespace arenaplan::packing {
namespace {

/// Fixed, so that the result does not depend on the number of threads.
constexpr std::size_t windows_per_round = 4;
constexpr std::size_t untimed_rounds = 32;
/// Windows are placed at this many of the highest buffers, or fewer where those are close.
constexpr std::size_t peaks_per_round = 64;
constexpr std::size_t least_loose = 32;
constexpr std::uint64_t doublings_of_loose = 8;
constexpr std::size_t max_exact_loose = 256;
/// With the pins, whose index grows with the product of the two numbers.
constexpr std::size_t max_exact_buffers = 1000;
constexpr Work exact_work_per_buffer = 20'000;

/// Of the buffers that live within [from, until), the `loose` highest may move.
struct Window {
  Time from = 0;
  Time until = 0;
  std::size_t loose = 0;
  Bytes capacity = 0;
  std::uint64_t seed = 0;
};

struct Move {
  BufferId id = 0;
  Bytes offset = 0;
};

Layout solve(const Problem& problem, const Window& window, Deadline& deadline) {
  const Priority priority = priorities[window.seed % priorities.size()];
  Layout layout = pack_skyline(problem, Lanes(problem), {priority}, window.capacity + 1, deadline);
  const bool is_small =
      window.loose <= max_exact_loose && problem.buffers.size() <= max_exact_buffers;
  if (layout.exists() || !is_small || deadline.passed()) return layout;
  const std::optional<Puzzle> puzzle = Puzzle::pose(problem);
  if (!puzzle) return {};
  const Work work = exact_work_per_buffer * static_cast<Work>(window.loose);
  return search_valleys(*puzzle, {window.capacity, work, window.seed}, deadline).layout;
}

class Repacker {
 public:
  Repacker(const Problem& problem, Layout& layout, Bytes goal)
      : problem_(problem), layout_(layout), goal_(goal), grain_(common_alignment(problem)) {}

  void run_round(Deadline& deadline) {
    const std::vector<Window> windows = choose_windows();
    std::vector<std::vector<Move>> moves(windows.size());
    deadline.run_tasks(windows.size(), [&](std::size_t index, Deadline& own) {
      if (!own.passed()) moves[index] = repack(windows[index], own);
      return false;
    });
    // Windows do not meet, so neither do the buffers that moved in them.
    for (const std::vector<Move>& of_window : moves) {
      for (const auto& [id, offset] : of_window) layout_.offsets[id] = offset;
    }
    layout_ = measure(problem_, std::move(layout_.offsets));
  }

 private:
  Bytes end_of(BufferId id) const { return layout_.offsets[id] + problem_.buffers[id].size; }

  /// Keeps the `count` highest, highest first.
  void keep_highest(std::vector<BufferId>& ids, std::size_t count) const {
    const auto middle = ids.begin() + static_cast<std::ptrdiff_t>(std::min(count, ids.size()));
    std::partial_sort(ids.begin(), middle, ids.end(), [&](BufferId a, BufferId b) {
      return std::pair(end_of(a), a) > std::pair(end_of(b), b);
    });
    ids.erase(middle, ids.end());
  }

  std::vector<Window> choose_windows() {
    std::vector<BufferId> peaks;
    for (BufferId id = 0; id < problem_.buffers.size(); ++id) {
      if (end_of(id) > goal_) peaks.push_back(id);
    }
    keep_highest(peaks, peaks_per_round);
    std::vector<Window> windows;
    for (const BufferId peak : peaks) {
      const Window window = window_round(peak);
      const auto meets = [&](const Window& other) {
        return window.from < other.until && other.from < window.until;
      };
      if (std::none_of(windows.begin(), windows.end(), meets)) windows.push_back(window);
      if (windows.size() == windows_per_round) break;
    }
    return windows;
  }

  /// No one shape suits all problems, so width, depth and ambition are drawn at random.
  Window window_round(BufferId peak) {
    Window window{.loose = least_loose << dice_.below(doublings_of_loose), .seed = dice_.next()};
    const std::size_t births = window.loose / 2 << dice_.below(4);
    const std::vector<Time>& lowers = problem_.lowers;
    const std::size_t after = first_born_from(problem_.uppers[peak]) + births;
    window.from = lowers[peak - std::min<std::size_t>(peak, births)];
    window.until = after < lowers.size() ? lowers[after] : max_time;
    window.capacity = end_of(peak) - 1 - ((end_of(peak) - 1 - goal_) >> (1 + dice_.below(6)));
    return window;
  }

  BufferId first_born_from(Time time) const {
    const std::vector<Time>& lowers = problem_.lowers;
    return static_cast<BufferId>(std::lower_bound(lowers.begin(), lowers.end(), time) -
                                 lowers.begin());
  }

  /// In ascending order.
  std::vector<BufferId> loose_buffers(const Window& window) const {
    std::vector<BufferId> ids;
    const BufferId end = first_born_from(window.until);
    for (BufferId id = first_born_from(window.from); id < end; ++id) {
      if (problem_.uppers[id] <= window.until && !problem_.buffers[id].pinned_offset) {
        ids.push_back(id);
      }
    }
    keep_highest(ids, window.loose);
    std::sort(ids.begin(), ids.end());
    return ids;
  }

  /// Gaps and permits are left out, which is safe, since that only forbids more.
  std::vector<Move> repack(const Window& window, Deadline& deadline) const {
    const std::vector<BufferId> loose = loose_buffers(window);
    Bytes base = unbounded;
    for (const BufferId id : loose) base = std::min(base, layout_.offsets[id]);
    if (base >= window.capacity) return {};

    Problem part;
    const auto pin = [&](Time from, Time until, Bytes first, Bytes end) {
      end = std::min(end, window.capacity);
      if (first < end) part.add(std::max(from, window.from), until, {end - first, grain_, first});
    };
    pin(window.from, window.until, 0, base);
    std::vector<BufferId> ids_in_part;
    const BufferId end = first_born_from(window.until);
    for (BufferId id = 0; id < end; ++id) {
      if (problem_.uppers[id] <= window.from || end_of(id) <= base) continue;
      if (std::binary_search(loose.begin(), loose.end(), id)) {
        ids_in_part.push_back(
            part.add(problem_.lowers[id], problem_.uppers[id], problem_.buffers[id]));
      } else {
        pin(problem_.lowers[id], problem_.uppers[id], layout_.offsets[id], end_of(id));
      }
    }

    const Layout solved = solve(part, window, deadline);
    std::vector<Move> moves;
    for (std::size_t index = 0; solved.exists() && index < loose.size(); ++index) {
      moves.push_back({loose[index], solved.offsets[ids_in_part[index]]});
    }
    return moves;
  }

  const Problem& problem_;
  Layout& layout_;
  Bytes goal_;
  Bytes grain_;
  Dice dice_{1};
};

}  // namespace

void repack_windows(const Problem& problem, Bracket& bracket, Bytes enough, Deadline& deadline) {
  if (problem.streams > 1) return;
  const Bytes goal = std::max(bracket.bound, enough);
  Repacker repacker(problem, bracket.layout, goal);
  for (std::size_t round = 0; round < untimed_rounds || deadline.is_timed(); ++round) {
    if (bracket.layout.bytes <= goal || deadline.passed()) return;
    repacker.run_round(deadline);
    deadline.report(bracket.layout.bytes, bracket.bound);
  }
}

}  // namespace arenaplan::packing
