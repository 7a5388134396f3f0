#include "planner/gaps.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

namespace arenaplan::planner {
namespace {

/// Half-open, of bytes or of time.
struct Interval {
  std::int64_t first = 0;
  std::int64_t end = 0;

  bool empty() const { return first == end; }
  friend bool operator==(const Interval&, const Interval&) = default;
};

struct Box {
  Interval along;
  Interval across;
};

/// Cuts `whole` into stretches, each with the hull of the boxes that lie along it: empty if none.
std::vector<Box> hulls(const std::vector<Box>& boxes, Interval whole) {
  std::vector<std::pair<std::int64_t, const Box*>> edges;
  for (const Box& box : boxes) {
    if (box.along.empty()) continue;
    edges.emplace_back(box.along.first, &box);
    edges.emplace_back(box.along.end, &box);
  }
  std::sort(edges.begin(), edges.end());

  std::multiset<std::int64_t> sides;
  std::vector<Box> stretches;
  const auto extend_to = [&](std::int64_t end) {
    const std::int64_t first = stretches.empty() ? whole.first : stretches.back().along.end;
    if (first == end) return;
    const Interval hull = sides.empty() ? Interval{} : Interval{*sides.begin(), *sides.rbegin()};
    if (stretches.empty() || stretches.back().across != hull) stretches.push_back({{first}, hull});
    stretches.back().along.end = end;
  };
  for (const auto& [at, box] : edges) {
    extend_to(at);
    for (const std::int64_t side : {box->across.first, box->across.end}) {
      if (at == box->along.first) {
        sides.insert(side);
      } else {
        sides.erase(sides.find(side));
      }
    }
  }
  extend_to(whole.end);
  return stretches;
}

}  // namespace

void add_gaps(Problem& problem, BufferId buffer, const std::vector<ByteUse>& uses) {
  const Interval all_bytes{0, problem.buffers[buffer].size};
  const Interval life{problem.lowers[buffer], problem.uppers[buffer]};
  std::vector<Box> used;
  used.reserve(uses.size());
  for (const auto& [time, first_byte, bytes] : uses) {
    used.push_back({{first_byte, first_byte + bytes}, {time, time + 1}});
  }

  std::vector<Box> live;
  for (const auto& [bytes, times] : hulls(used, all_bytes)) {
    // Even bytes that nothing uses may not lie on state, so they get a moment in which to meet it.
    live.push_back({times.empty() ? Interval{life.first, life.first + 1} : times, bytes});
  }
  for (const auto& [times, bytes] : hulls(live, life)) {
    if (bytes == all_bytes) continue;
    problem.gaps.push_back({buffer, times.first, times.end, bytes.first, bytes.end});
  }
}

}  // namespace arenaplan::planner
