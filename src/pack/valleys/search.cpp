// If any layout fits, so does one with the least sum of size × offset. In that one every item
// rests on others or on the bottom, and no item would fit a hole below it. Swapping two neighbours
// of one span leaves the sum as it is, so they may be taken to lie in any fixed order. The search
// looks only for such layouts.

#include "pack/valleys/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "pack/dice.h"
#include "pack/tidy.h"
#include "pack/valleys/board.h"

namespace arenaplan::packing {
namespace {

constexpr std::int64_t dead_ends_per_restart = 50;
/// How much of the blame for dead ends is left after a restart.
constexpr double blame_kept = 0.8;

// Merits are logarithms, so each of these is a factor on an item's length or size.
constexpr double noise = 0.5;
constexpr double merit_of_most_blame = 1;
constexpr double merit_of_touching_a_wall = 0.5;
constexpr double merit_of_ending_level_with_it = 0.5;

/// A level stretch of floor, beyond whose ends no waiting item reaches anything lower.
struct Valley {
  Span span;
  Bytes height = 0;
  Bytes left_wall = unbounded;
  Bytes right_wall = unbounded;

  /// With the walls.
  Span extent() const {
    return {span.begin - (left_wall == unbounded ? 0 : 1),
            span.end + (right_wall == unbounded ? 0 : 1)};
  }
};

/// A change to the board.
struct Step {
  std::size_t mark = 0;
  Span span;                     ///< What it changed.
  Span cause;                    ///< What made it the only way on, unless it was a choice.
  std::optional<ItemId> choice;  ///< The item that was placed.
};

bool meet(Span a, Span b) { return a.begin < b.end && b.begin < a.end; }
Span hull(Span a, Span b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

class ValleySearch {
 public:
  ValleySearch(const Puzzle& puzzle, const Question& question)
      : puzzle_(puzzle),
        items_(puzzle.items()),
        question_(question),
        board_(puzzle, question.capacity),
        dice_(question.seed),
        merit_(items_.size()),
        item_blame_(items_.size()),
        slice_blame_(puzzle.slices()),
        candidates_at_(puzzle.slices() + 1),
        load_before_(puzzle.slices() + 1) {
    for (Slice slice = 0; slice < puzzle.slices(); ++slice) {
      load_before_[slice + 1] = load_before_[slice] + static_cast<double>(board_.load(slice));
    }
    for (const Puzzle::Item& item : items_) smallest_ = std::min(smallest_, item.size);
  }

  Answer run(Deadline& deadline) {
    Outcome outcome = board_.is_hopeless() ? Outcome::exhausted : Outcome::restart;
    for (std::int64_t run = 1; outcome == Outcome::restart; ++run) {
      restart();
      outcome = descend(dead_ends_per_restart * luby(run), deadline);
    }
    return {outcome == Outcome::full ? layout() : Layout{},
            outcome == Outcome::exhausted && puzzle_.is_exact(), work()};
  }

 private:
  enum class Outcome { full, exhausted, restart, given_up };

  Work work() const { return work_ + board_.work(); }

  Outcome descend(std::int64_t dead_ends, Deadline& deadline) {
    while (!board_.is_full()) {
      if (work() > question_.work || deadline.passed_lately()) return Outcome::given_up;
      const std::optional<DeadEnd> dead_end = fill(tightest_valley());
      if (!dead_end) continue;
      blame(dead_end->slice);
      if (!jump_back(dead_end->cause)) return Outcome::exhausted;
      if (--dead_ends == 0) return Outcome::restart;
    }
    return Outcome::full;
  }

  /// Undoes all up to the latest choice that has a part in `cause`, and bans it. False if none has.
  bool jump_back(Span cause) {
    for (; !steps_.empty(); steps_.pop_back()) {
      Step& step = steps_.back();
      if (!meet(step.span, cause)) continue;
      cause = hull(cause, step.cause);
      if (!step.choice) continue;
      board_.undo(step.mark);
      board_.ban(*step.choice);
      step = {step.mark, step.span, cause};
      return true;
    }
    return false;
  }

  /// Slices and items that run out of room are dealt with sooner from then on.
  void blame(Slice slice) {
    ++slice_blame_[slice];
    for (const ItemId id : puzzle_.live_at(slice)) item_blame_[id] += board_.is_placed(id) ? 0 : 1;
    work_ += 6 * static_cast<Work>(puzzle_.live_at(slice).size());
  }

  void restart() {
    board_.undo(0);
    steps_.clear();
    goes_by_fewest_ways_ = dice_.below(2) == 0;
    const std::uint64_t ranking = dice_.below(4);
    double most_blame = 1;
    for (const double blame : item_blame_) most_blame = std::max(most_blame, blame);
    for (ItemId id = 0; id < items_.size(); ++id) {
      // A ban covers twins, so they must be equal in the order of stacks too.
      merit_[id] = id > 0 && items_[id].is_twin_of(items_[id - 1])
                       ? merit_[id - 1]
                       : basic_merit(items_[id], ranking) + noise * dice_.wobble() +
                             merit_of_most_blame * item_blame_[id] / most_blame;
      item_blame_[id] *= blame_kept;
    }
    for (double& blame : slice_blame_) blame *= blame_kept;
    work_ += 30 * static_cast<Work>(items_.size());
  }

  double basic_merit(const Puzzle::Item& item, std::uint64_t ranking) const {
    const double length = std::log(item.span.end - item.span.begin);
    const double size = std::log(static_cast<double>(item.size));
    switch (ranking) {
      case 0:
        return std::log1p(load_before_[item.span.end] - load_before_[item.span.begin]) + size / 4;
      case 1:
        return length + size / 2;
      case 2:
        return length;
      default:
        return size + length / 8;
    }
  }

  /// The one with the least slack, and of those the lowest.
  Valley tightest_valley() {
    Valley tightest;
    std::pair<Bytes, Bytes> least{unbounded, 0};
    const Slice slices = puzzle_.slices();
    for (Slice end = 0; end < slices;) {
      const Slice begin = end++;
      if (board_.load(begin) == 0) continue;
      Valley valley{.height = board_.floor(begin)};
      Bytes slack = board_.slack(begin);
      for (; board_.is_bridged(end) && board_.floor(end) == valley.height; ++end) {
        slack = std::min(slack, board_.slack(end));
      }
      valley.span = {begin, end};
      if (board_.is_bridged(begin)) valley.left_wall = board_.floor(begin - 1);
      if (board_.is_bridged(end)) valley.right_wall = board_.floor(end);
      if (std::min(valley.left_wall, valley.right_wall) < valley.height) continue;
      if (std::pair(slack, valley.height) < least) {
        least = {slack, valley.height};
        tightest = valley;
      }
    }
    work_ += 100 + 2 * slices;
    return tightest;
  }

  /// What lies within a valley.
  struct Survey {
    Bytes next_height = unbounded;  ///< No item lies lower, unless one lies on the floor.
    Bytes lowest_end = unbounded;   ///< Of the items, each at its resting place.
    Bytes least_rise = unbounded;   ///< Of a slice at which no item lies on the floor.
  };

  /// Also lists the items that may lie on the floor, and counts them by slice.
  Survey survey(const Valley& valley) {
    const auto [begin, end] = valley.span;
    Survey found{.next_height = std::min(valley.left_wall, valley.right_wall)};
    candidates_.clear();
    std::fill(&candidates_at_[begin], &candidates_at_[end] + 1, 0);
    for (ItemId id = puzzle_.first_from(begin); id < puzzle_.first_from(end); ++id) {
      const Puzzle::Item& item = items_[id];
      if (board_.is_placed(id) || item.span.end > end) continue;
      const Bytes rest = board_.resting_place(id);
      found.lowest_end = std::min(found.lowest_end, rest + item.size);
      if (rest > valley.height) found.next_height = std::min(found.next_height, rest);
      if (rest != valley.height || board_.is_banned(id) || is_out_of_order(id)) continue;
      candidates_.push_back(id);
      found.least_rise = std::min(found.least_rise, item.size);
      ++candidates_at_[item.span.begin];
      --candidates_at_[item.span.end];
    }
    std::partial_sum(&candidates_at_[begin], &candidates_at_[end], &candidates_at_[begin]);
    found.least_rise = std::min(found.least_rise, found.next_height - valley.height);
    work_ += 4 * (puzzle_.first_from(end) - puzzle_.first_from(begin)) + 6 * (end - begin) +
             4 * static_cast<Work>(candidates_.size());
    return found;
  }

  /// Whether the item could change places with the one below it, and has the more merit.
  bool is_out_of_order(ItemId id) const {
    const std::optional<ItemId> below = board_.same_span_below(id);
    if (!below) return false;
    const Puzzle::Item& upper = items_[id];
    const Puzzle::Item& lower = items_[*below];
    return merit_[id] > merit_[*below] && upper.alignment == 1 && lower.alignment == 1 &&
           upper.padding <= lower.padding;
  }

  /// Places one item in the valley, or if none may lie there, raises it.
  std::optional<DeadEnd> fill(const Valley& valley) {
    const Survey found = survey(valley);
    Slice tightest = valley.span.begin;
    double least_freedom = std::numeric_limits<double>::infinity();
    for (Slice slice = valley.span.begin; slice < valley.span.end; ++slice) {
      const bool may_stay_empty = board_.slack(slice) >= found.least_rise;
      if (candidates_at_[slice] == 0) {
        if (!may_stay_empty) return DeadEnd{slice, valley.extent()};
      } else if (const double free = freedom(slice, may_stay_empty); free < least_freedom) {
        least_freedom = free;
        tightest = slice;
      }
    }

    if (candidates_.empty()) {
      if (found.lowest_end <= found.next_height) return DeadEnd{tightest, valley.extent()};
      steps_.push_back({board_.mark(), valley.span, valley.extent()});
      return board_.raise(valley.span, found.next_height);
    }
    const ItemId id = best_candidate(valley, tightest);
    steps_.push_back({board_.mark(), items_[id].span, items_[id].span, id});
    return board_.place(id);
  }

  double freedom(Slice slice, bool may_stay_empty) const {
    const auto slack = static_cast<double>(board_.slack(slice));
    const double ways = candidates_at_[slice];
    if (goes_by_fewest_ways_) {
      return ways + (may_stay_empty ? 1 : 0) +
             slack / (static_cast<double>(question_.capacity) + 1);
    }
    return (slack + static_cast<double>(smallest_)) * ways / (1 + slice_blame_[slice]);
  }

  ItemId best_candidate(const Valley& valley, Slice slice) const {
    ItemId best = 0;
    double most = -std::numeric_limits<double>::infinity();
    for (const ItemId id : candidates_) {
      const Puzzle::Item& item = items_[id];
      if (slice < item.span.begin || slice >= item.span.end) continue;
      const auto beside = [&](Bytes wall) {
        const bool is_level = wall == valley.height + item.size;
        return merit_of_touching_a_wall + (is_level ? merit_of_ending_level_with_it : 0);
      };
      double merit = merit_[id];
      if (item.span.begin == valley.span.begin) merit += beside(valley.left_wall);
      if (item.span.end == valley.span.end) merit += beside(valley.right_wall);
      if (merit > most) std::tie(most, best) = std::pair(merit, id);
    }
    return best;
  }

  Layout layout() const {
    std::vector<Bytes> offsets = pinned_offsets(puzzle_.problem());
    for (ItemId id = 0; id < items_.size(); ++id) {
      offsets[items_[id].buffer] = board_.resting_place(id);
    }
    return measure(puzzle_.problem(), std::move(offsets));
  }

  const Puzzle& puzzle_;
  const std::vector<Puzzle::Item>& items_;
  Question question_;
  Board board_;
  Dice dice_;
  Work work_ = 0;
  Bytes smallest_ = unbounded;
  bool goes_by_fewest_ways_ = false;
  std::vector<Step> steps_;
  std::vector<double> merit_;
  std::vector<double> item_blame_;
  std::vector<double> slice_blame_;
  std::vector<ItemId> candidates_;
  std::vector<int> candidates_at_;
  std::vector<double> load_before_;
};

}  // namespace

Answer search_valleys(const Puzzle& puzzle, const Question& question, Deadline& deadline) {
  return ValleySearch(puzzle, question).run(deadline);
}

}  // namespace arenaplan::packing
