#include "pack/pairs/clauses.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace arenaplan::packing::pairs {
namespace {

constexpr std::size_t first_purge_after = 2'000;
constexpr std::size_t purge_later_by = 200;
constexpr std::size_t latest_purge_after = 50'000;
constexpr std::size_t max_total_sides = 8'000'000;
/// Clauses from more levels than this are told apart only by when they were last of use.
constexpr Level many_levels = 5;

}  // namespace

ClauseId Clauses::add(const std::vector<Side>& sides, Level levels) {
  if (free_.empty()) {
    free_.push_back(static_cast<ClauseId>(clauses_.size()));
    clauses_.emplace_back();
  }
  const ClauseId id = free_.back();
  free_.pop_back();
  clauses_[id] = {sides, std::min(levels, many_levels), ++uses_};
  total_sides_ += sides.size();
  ++added_since_purge_;
  watch(id);
  meter_.add(150);
  return id;
}

void Clauses::watch(ClauseId id) {
  const std::vector<Side>& sides = clauses_[id].sides;
  watches_[sides[0]].push_back({id, sides[1]});
  watches_[sides[1]].push_back({id, sides[0]});
}

bool Clauses::follow(Side side, std::vector<Side>& causes) {
  const Side refused = opposite(side);
  std::vector<Watch>& watches = watches_[refused];
  meter_.add(8 + 4 * watches.size());
  bool holds = true;
  std::size_t kept = 0;
  for (Watch watch : watches) {
    if (holds && !choices_.is_taken(watch.other)) {
      std::vector<Side>& sides = clauses_[watch.clause].sides;
      if (sides[0] == refused) std::swap(sides[0], sides[1]);
      watch.other = sides[0];
      meter_.add(20);
      if (!choices_.is_taken(sides[0])) {
        if (move_watch(watch.clause)) continue;
        holds = choices_.is_open(sides[0]);
        if (holds) {
          choices_.take(sides[0], {.clause = watch.clause});
        } else {
          for (const Side lost : sides) causes.push_back(opposite(lost));
        }
      }
    }
    watches[kept++] = watch;
  }
  watches.resize(kept);
  return holds;
}

/// From the second side, which is refused, to one that is not.
bool Clauses::move_watch(ClauseId id) {
  std::vector<Side>& sides = clauses_[id].sides;
  const auto found = std::find_if(sides.begin() + 2, sides.end(),
                                  [&](Side side) { return !choices_.is_refused(side); });
  meter_.add(2 * (found - sides.begin()));
  if (found == sides.end()) return false;
  std::swap(sides[1], *found);
  watches_[sides[1]].push_back({id, sides[0]});
  return true;
}

void Clauses::explain(Side side, std::vector<Side>& causes) {
  Clause& clause = clauses_[choices_.reason_for(side).clause];
  clause.last_use = ++uses_;
  for (const Side lost : std::span(clause.sides).subspan(1)) causes.push_back(opposite(lost));
}

void Clauses::forget() {
  const std::size_t due =
      std::min(first_purge_after + purges_ * purge_later_by, latest_purge_after);
  if (added_since_purge_ < due && total_sides_ < max_total_sides) return;
  added_since_purge_ = 0;
  ++purges_;

  std::vector<ClauseId> idle;
  for (ClauseId id = 0; id < clauses_.size(); ++id) {
    const std::vector<Side>& sides = clauses_[id].sides;
    if (sides.empty()) continue;
    if (!choices_.is_taken(sides[0]) || choices_.reason_for(sides[0]).clause != id) {
      idle.push_back(id);
    }
  }
  std::sort(idle.begin(), idle.end(), [&](ClauseId a, ClauseId b) {
    return std::tie(clauses_[a].levels, clauses_[b].last_use) <
           std::tie(clauses_[b].levels, clauses_[a].last_use);
  });
  for (const ClauseId id : std::span(idle).subspan(idle.size() / 2)) {
    total_sides_ -= clauses_[id].sides.size();
    clauses_[id] = {};
    free_.push_back(id);
  }
  if (total_sides_ >= max_total_sides) meter_.give_up();

  for (std::vector<Watch>& watches : watches_) watches.clear();
  for (ClauseId id = 0; id < clauses_.size(); ++id) {
    if (!clauses_[id].sides.empty()) watch(id);
  }
  meter_.add(150 * clauses_.size() + watches_.size());
}

}  // namespace arenaplan::packing::pairs
