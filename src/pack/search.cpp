#include "pack/search.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "pack/clashes.h"
#include "pack/first_fit.h"
#include "pack/grouping.h"
#include "pack/lanes.h"
#include "pack/repair.h"
#include "pack/skyline.h"
#include "pack/valleys/search.h"

namespace arenaplan::packing {
namespace {

constexpr std::size_t max_pairs = 1'000'000;
/// Buffers × lanes × priorities.
constexpr std::size_t skyline_allowance = 1'500'000;

constexpr std::size_t always_fuse_up_to = 10'000;
constexpr std::size_t max_valley_buffers = 5'000;
constexpr Work valley_work_per_buffer = 100'000;
constexpr int repair_attempts = 8;

/// The work for one attempt: many sweeps over a small problem, a few over a long one.
std::int64_t repair_work(const Problem& problem, const Clashes& clashes, double share) {
  const auto buffers = static_cast<std::int64_t>(problem.buffers.size());
  const std::int64_t sweep = static_cast<std::int64_t>(clashes.size()) + 4 * buffers;
  const std::int64_t if_small = std::min(300 * sweep, static_cast<std::int64_t>(300'000 * share));
  return if_small + std::min<std::int64_t>(30 * buffers, 3'000'000);
}

/// The best layout of one problem so far, and the methods that may improve it.
class Search {
 public:
  Search(const Problem& problem, Bytes goal, double share, Deadline& deadline)
      : problem_(problem), goal_(goal), share_(share), deadline_(deadline) {}

  Layout best() && { return std::move(best_); }

  /// `methods` is given the search for a layout of the boxes.
  template <class Methods>
  void try_boxes(const Grouping& grouping, Methods methods) {
    Search inner(grouping.boxes, goal_, share_, deadline_);
    methods(inner);
    best_.keep_better(grouping.expand(problem_, inner.best_));
  }

  void try_skylines() {
    if (done()) return;
    const Lanes lanes(problem_);
    const std::size_t spans = problem_.buffers.size() * lanes.count();
    const std::size_t affordable = std::min(skyline_allowance / spans, priorities.size());

    // Which order of lanes wins follows from how often the streams meet, not from the priority.
    LaneOrder order = LaneOrder::one_at_a_time;
    try_skyline(lanes, {priorities[0], order});
    if (lanes.count() > 1 && try_skyline(lanes, {priorities[0], LaneOrder::lowest_first})) {
      order = LaneOrder::lowest_first;
    }
    const bool is_close = best_.bytes - goal_ <= goal_ / 100;
    const std::size_t tries = std::max<std::size_t>(affordable, is_close ? 1 : 2);
    for (std::size_t next = 1; next < tries; ++next) try_skyline(lanes, {priorities[next], order});
  }

  void try_fused() {
    if (done()) return;
    const std::optional<Grouping> fused = fuse(problem_, deadline_);
    if (!fused) return;
    // In a large problem, the boxes are worth a search only if they are many fewer.
    const std::size_t count = problem_.buffers.size();
    if (fused->boxes.buffers.size() <= count / 2 && count > max_valley_buffers) {
      try_boxes(*fused, [](Search& boxes) {
        boxes.try_skylines();
        boxes.try_valleys();
        boxes.try_valleys_above_goal();
      });
    } else if (count <= always_fuse_up_to || fused->boxes.buffers.size() <= count - count / 10) {
      try_boxes(*fused, [](Search& boxes) { boxes.try_skylines(); });
    }
  }

  void try_filled() {
    if (done()) return;
    if (const std::optional<Grouping> filled = fill_voids(problem_)) {
      try_boxes(*filled, [](Search& boxes) {
        boxes.try_fused();
        boxes.try_valleys();
      });
    }
  }

  void try_loose_chains(std::size_t exact_boxes) {
    if (done()) return;
    const std::optional<Grouping> chains = join_chains(problem_, Chains::loose);
    if (chains && chains->boxes.buffers.size() != exact_boxes) {
      try_boxes(*chains, [](Search& boxes) { boxes.try_skylines(); });
    }
  }

  void try_valleys() { try_valleys_at(goal_); }

  /// For boxes, which nothing tightens later. A little slack often helps more than much.
  void try_valleys_above_goal() {
    for (const Bytes part : {16, 4, 2}) {
      if (!done()) try_valleys_at(goal_ + (best_.bytes - goal_) / part);
    }
  }

  void try_first_fit() {
    if (done()) return;
    clashes_ = Clashes::find(problem_, max_pairs);
    if (!clashes_) return;
    for (const FitOrder order : {FitOrder::largest_then_earliest, FitOrder::largest_then_latest,
                                 FitOrder::latest, FitOrder::strictest_then_largest}) {
      if (done()) return;
      best_.keep_better(first_fit(problem_, *clashes_, order_buffers(problem_, order)));
    }
    if (!done()) best_.keep_better(first_fit(problem_, *clashes_, order_by_offset(best_)));
  }

  /// Aims at the goal, and then halves the distance between what failed and the best.
  void try_repair() {
    if (!clashes_) return;
    const std::int64_t work = repair_work(problem_, *clashes_, share_);
    Bytes failed = goal_ - 1;
    Bytes capacity = goal_;
    for (int attempt = 0; attempt < repair_attempts && !done(); ++attempt) {
      if (!best_.keep_better(repair(problem_, *clashes_, best_, capacity, work, deadline_))) {
        failed = capacity;
      }
      if (failed + 1 >= best_.bytes) failed = goal_ - 1;
      capacity = failed + (best_.bytes - failed) / 2;
    }
  }

 private:
  bool done() { return best_.bytes <= goal_ || deadline_.passed(); }

  void try_valleys_at(Bytes capacity) {
    if (done() || problem_.buffers.size() > max_valley_buffers) return;
    if (const std::optional<Puzzle> puzzle = Puzzle::pose(problem_)) {
      const Work work = valley_work_per_buffer * static_cast<Work>(problem_.buffers.size());
      best_.keep_better(search_valleys(*puzzle, {capacity, work}, deadline_).layout);
    }
  }

  bool try_skyline(const Lanes& lanes, SkylineRule rule) {
    if (done()) return false;
    return best_.keep_better(pack_skyline(problem_, lanes, rule, best_.bytes, deadline_));
  }

  const Problem& problem_;
  Bytes goal_;
  double share_;
  Deadline& deadline_;
  Layout best_;
  std::optional<Clashes> clashes_;
};

}  // namespace

Layout search(const Problem& problem, Bytes goal, double share, Deadline& deadline) {
  Search whole(problem, goal, share, deadline);
  std::size_t exact_boxes = problem.buffers.size();
  if (const std::optional<Grouping> chains = join_chains(problem, Chains::exact)) {
    exact_boxes = chains->boxes.buffers.size();
    whole.try_boxes(*chains, [](Search& boxes) {
      boxes.try_skylines();
      boxes.try_filled();
      boxes.try_fused();
      boxes.try_valleys();
      boxes.try_first_fit();
      boxes.try_repair();
    });
  } else {
    whole.try_skylines();
    whole.try_filled();
    whole.try_fused();
    whole.try_valleys();
  }
  whole.try_loose_chains(exact_boxes);
  whole.try_first_fit();
  whole.try_repair();
  return std::move(whole).best();
}

Layout search_once(const Problem& problem) {
  const auto skyline = [](const Problem& of) {
    Deadline never;
    return pack_skyline(of, Lanes(of), {.lane_order = LaneOrder::one_at_a_time}, unbounded, never);
  };
  const std::optional<Grouping> chains = join_chains(problem, Chains::exact);
  return chains ? chains->expand(problem, skyline(chains->boxes)) : skyline(problem);
}

Layout search_first_fit(const Problem& problem, Bytes goal, Deadline& deadline) {
  Search whole(problem, goal, 0, deadline);
  whole.try_first_fit();
  return std::move(whole).best();
}

}  // namespace arenaplan::packing
