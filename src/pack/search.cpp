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

namespace arenaplan::packing {
namespace {

constexpr std::size_t max_pairs = 1'000'000;

// One attempt at repair may look at an allowance of clashes, and at each clash a few times more.
constexpr double repair_allowance = 400'000;
constexpr std::int64_t repair_sweeps = 8;
constexpr std::int64_t max_repair_work = 3'000'000;
constexpr int repair_attempts = 8;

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
    inner.has_fallback_ = has_fallback_ || best_.exists();
    methods(inner);
    best_.keep_better(grouping.expand(problem_, inner.best_));
  }

  void try_skylines() {
    if (done()) return;
    const Lanes lanes(problem_);
    for (const Priority priority :
         {Priority::long_and_large, Priority::under_load, Priority::leftmost, Priority::largest}) {
      try_skyline(lanes, {priority, LaneOrder::lowest_first});
      if (lanes.count() > 1) try_skyline(lanes, {priority, LaneOrder::one_at_a_time});
    }
  }

  void try_fused() {
    if (done()) return;
    if (const std::optional<Grouping> fused = fuse(problem_)) {
      try_boxes(*fused, [](Search& boxes) { boxes.try_skylines(); });
    }
  }

  void try_loose_chains(std::size_t exact_boxes) {
    if (done()) return;
    const std::optional<Grouping> chains = join_chains(problem_, Chains::loose);
    if (chains && chains->boxes.buffers.size() != exact_boxes) {
      try_boxes(*chains, [](Search& boxes) { boxes.try_skylines(); });
    }
  }

  void try_first_fit() {
    if (done()) return;
    clashes_ = Clashes::find(problem_, max_pairs);
    if (!clashes_) return;
    for (const FitOrder order :
         {FitOrder::largest_then_earliest, FitOrder::largest_then_latest, FitOrder::latest}) {
      if (done()) return;
      best_.keep_better(first_fit(problem_, *clashes_, order_buffers(problem_, order)));
    }
  }

  /// Aims at the goal, and then halves the distance between what failed and the best.
  void try_repair() {
    if (!clashes_) return;
    const auto moves = static_cast<std::int64_t>(clashes_->size() + 4 * problem_.buffers.size());
    const std::int64_t work = std::min(
        max_repair_work, static_cast<std::int64_t>(repair_allowance * share_) + repair_sweeps * moves);
    Bytes failed = goal_ - 1;
    Bytes capacity = goal_;
    for (int attempt = 0; attempt < repair_attempts && !done(); ++attempt) {
      Layout layout = repair(problem_, *clashes_, best_, capacity, work, deadline_);
      if (!layout.exists()) failed = capacity;
      best_.keep_better(std::move(layout));
      best_.keep_better(first_fit(problem_, *clashes_, order_by_offset(best_)));
      if (failed + 1 >= best_.bytes) failed = goal_ - 1;
      capacity = failed + (best_.bytes - failed) / 2;
    }
  }

 private:
  bool may_stop() const { return best_.exists() || has_fallback_; }
  bool done() { return best_.bytes <= goal_ || (may_stop() && deadline_.passed()); }

  void try_skyline(const Lanes& lanes, SkylineRule rule) {
    if (done()) return;
    Deadline never;
    best_.keep_better(
        pack_skyline(problem_, lanes, rule, best_.bytes, may_stop() ? deadline_ : never));
  }

  const Problem& problem_;
  Bytes goal_;
  double share_;
  Deadline& deadline_;
  bool has_fallback_ = false;  ///< The caller has a layout, so this search may end with none.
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
      boxes.try_fused();
      boxes.try_first_fit();
      boxes.try_repair();
    });
  } else {
    whole.try_skylines();
    whole.try_fused();
  }
  whole.try_loose_chains(exact_boxes);
  whole.try_first_fit();
  whole.try_repair();
  return std::move(whole).best();
}

Layout search_first_fit(const Problem& problem, Bytes goal, Deadline& deadline) {
  Search whole(problem, goal, 0, deadline);
  whole.try_first_fit();
  return std::move(whole).best();
}

}  // namespace arenaplan::packing
