// The buffers that hold any one byte follow one another in time. The front is that sequence for a
// level that rises through the arena. Whenever a buffer ends, what fits between its neighbours
// takes its place.

#include "pack/streams/front.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "pack/lanes.h"
#include "pack/streams/conflicts.h"
#include "pack/tidy.h"

namespace arenaplan::packing {
namespace {

constexpr Work work_per_look = 2;

/// For each buffer, the bytes of all that are neither born after it nor dead before it.
std::vector<Bytes> bytes_in_the_way(const Problem& problem, const Lanes& lanes) {
  std::vector<Bytes> bytes(problem.buffers.size());
  for (std::size_t lane = 0; lane < lanes.count(); ++lane) {
    std::vector<Bytes> born_before(lanes.slices(lane) + 1);
    std::vector<Bytes> dead_by(born_before.size());
    for (BufferId id = 0; id < bytes.size(); ++id) {
      const auto [begin, end] = lanes.span(id, lane);
      if (lanes.home(id) == lane) born_before[begin + 1] += problem.buffers[id].size;
      dead_by[end] += problem.buffers[id].size;
    }
    std::partial_sum(born_before.begin(), born_before.end(), born_before.begin());
    std::partial_sum(dead_by.begin(), dead_by.end(), dead_by.begin());
    for (BufferId id = 0; id < bytes.size(); ++id) {
      const auto [begin, end] = lanes.span(id, lane);
      bytes[id] += born_before[end] - (lanes.home(id) == lane ? dead_by[begin] : 0);
    }
  }
  return bytes;
}

class Front {
 public:
  Front(const Problem& problem, Work work)
      : problem_(problem),
        lanes_(problem),
        edge_(static_cast<BufferId>(problem.buffers.size())),
        merits_(bytes_in_the_way(problem, lanes_)),
        births_(edge_),
        offsets_(edge_),
        earlier_(edge_ + 1, edge_),
        later_(edge_ + 1, edge_),
        waiting_(edge_ / block_size + 1),
        work_left_(work) {
    for (BufferId id = 0; id < edge_; ++id) {
      births_[id] = lanes_.home_span(id).begin;
      waiting_[id / block_size] |= bit_of(id);
    }
  }

  Layout run(Deadline& deadline) && {
    fill_after(edge_);
    while (!ends_.empty()) {
      if (work_left_ < 0 || deadline.passed_lately()) return {};
      const auto [end, id] = ends_.top();
      ends_.pop();
      level_ = end;
      link(earlier_[id], later_[id]);
      fill_after(earlier_[id]);
    }
    return measure(problem_, std::move(offsets_));
  }

 private:
  using End = std::pair<Bytes, BufferId>;
  /// Room in the front after a buffer, and the candidates that fit it.
  struct Opening {
    BufferId after;
    std::span<BufferId> fitting;
  };

  bool ordered(BufferId a, BufferId b) const {
    return lanes_.span(a, lanes_.home(b)).end <= births_[b];
  }

  void link(BufferId a, BufferId b) {
    later_[a] = b;
    earlier_[b] = a;
  }

  void list_candidates(BufferId a, BufferId b) {
    candidates_.clear();
    for (BufferId block = a == edge_ ? 0 : a / block_size; block <= b / block_size; ++block) {
      work_left_ -= work_per_look * (1 + std::popcount(waiting_[block]));
      for_each_in_block(block, waiting_[block], [&](BufferId id) {
        if ((b == edge_ || ordered(id, b)) && (a == edge_ || ordered(a, id))) {
          candidates_.push_back(id);
        }
      });
    }
  }

  /// The candidate with the most in its way goes first, then those that fit to either side of it.
  void fill_after(BufferId id) {
    list_candidates(id, later_[id]);
    openings_.push_back({id, candidates_});
    while (!openings_.empty()) {
      const auto [after, fitting] = openings_.back();
      openings_.pop_back();
      if (fitting.empty()) continue;
      work_left_ -= work_per_look * std::ssize(fitting);
      const auto best = std::max_element(fitting.begin(), fitting.end(),
                                         [&](auto a, auto b) { return merits_[a] < merits_[b]; });
      const BufferId chosen = *best;
      place(chosen, after);
      const auto before_end = std::remove_if(fitting.begin(), best,
                                             [&](auto other) { return !ordered(other, chosen); });
      const auto after_end = std::remove_if(best + 1, fitting.end(),
                                            [&](auto other) { return !ordered(chosen, other); });
      openings_.push_back({after, {fitting.begin(), before_end}});
      openings_.push_back({chosen, {best + 1, after_end}});
    }
  }

  void place(BufferId id, BufferId after) {
    link(id, later_[after]);
    link(after, id);
    waiting_[id / block_size] &= ~bit_of(id);
    offsets_[id] = align_up(level_, problem_.buffers[id].alignment);
    ends_.emplace(offsets_[id] + problem_.buffers[id].size, id);
  }

  const Problem& problem_;
  Lanes lanes_;
  BufferId edge_;  ///< Stands for both ends of time, which makes the front a ring.
  std::vector<Bytes> merits_;
  std::vector<Slice> births_;
  std::vector<Bytes> offsets_;
  std::vector<BufferId> earlier_;
  std::vector<BufferId> later_;
  std::vector<std::uint64_t> waiting_;  ///< By block.
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  std::vector<BufferId> candidates_;
  std::vector<Opening> openings_;
  Bytes level_ = 0;
  Work work_left_;
};

}  // namespace

Layout raise_front(const Problem& problem, Work work, Deadline& deadline) {
  if (has_pins(problem)) return {};
  return Front(problem, work).run(deadline);
}

}  // namespace arenaplan::packing
