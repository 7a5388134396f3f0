#include "jobs/advise_trials.h"

#include <algorithm>
#include <utility>

#include "jobs/explain.h"

namespace arenaplan::jobs {
namespace {

// Measured: a unit is 5 to 50 microseconds. The search for a rewrite polls far more often.
constexpr std::int64_t work_per_poll = 16;
constexpr std::int64_t work_per_poll_of_rewrite = 1;
constexpr std::int64_t full_work = 300'000;
constexpr std::int64_t brief_work = 12'000;

constexpr std::size_t max_arenas_tried = 4;
constexpr int max_tries_to_fit = 5;

bool has_same_devices(const Summary& a, const Summary& b) {
  return std::ranges::is_permutation(a.arenas, b.arenas, {}, &ArenaSummary::device,
                                     &ArenaSummary::device);
}

/// What becomes of an arena. A plan that was only checked may list its devices in another order.
Bytes total_after(const Summary& before, std::size_t arena, const Summary& after) {
  const Device& device = before.arenas[arena].device;
  const ArenaSummary& in_place = after.arenas[arena];
  if (in_place.device == device) return in_place.total_bytes();
  return std::ranges::find(after.arenas, device, &ArenaSummary::device)->total_bytes();
}

}  // namespace

Trials::Trials(const Summary& before, const PlanOptions& options, Patience patience,
               std::size_t items)
    : before_(before),
      options_(options),
      patience_(patience),
      budget_(options.effort),
      work_left_(patience == Patience::full ? full_work : brief_work),
      work_to_start_(static_cast<std::int64_t>(items)) {}

std::vector<std::size_t> Trials::arenas_to_shrink() const {
  std::vector<std::size_t> arenas;
  for (std::size_t index = 0; index < before_.arenas.size(); ++index) {
    const ArenaSummary& arena = before_.arenas[index];
    if (arena.explanation && (before_.fits() || !arena.fits())) arenas.push_back(index);
  }
  std::ranges::stable_sort(arenas, std::greater(),
                           [&](std::size_t index) { return before_.arenas[index].bytes; });
  arenas.resize(std::min(arenas.size(), max_arenas_tried));
  return arenas;
}

bool Trials::may_start() {
  // Its search needs some work too.
  const bool may = work_left_ > 2 * work_to_start_ && !budget_.is_spent();
  has_left_one_out_ |= !may;
  return may;
}

std::optional<Outcome> Trials::run(const Change& change) {
  if (!may_start()) return std::nullopt;
  work_left_ -= work_to_start_;
  bool was_cut_short = false;
  const auto should_stop = [&] {
    work_left_ -= change.rewrites ? work_per_poll_of_rewrite : work_per_poll;
    return was_cut_short = was_cut_short || work_left_ < 0 || budget_.is_spent();
  };
  Result<Outcome> after = change.plan(
      {options_.keep_order, options_.capacity, {.threads = 1, .should_stop = should_stop}});
  (was_cut_short ? has_left_one_out_ : has_finished_one_) = true;
  if (was_cut_short || !after || after->summary.safe() != true ||
      !has_same_devices(before_, after->summary)) {
    return std::nullopt;
  }
  return *std::move(after);
}

bool Trials::fits(const Summary& after) const {
  bool has_capacity = false;
  for (std::size_t index = 0; index < before_.arenas.size(); ++index) {
    const std::optional<Bytes>& capacity = before_.arenas[index].capacity;
    if (capacity && total_after(before_, index, after) > *capacity) return false;
    has_capacity |= capacity.has_value();
  }
  return has_capacity;
}

void Trials::offer(report::Advice advice, const Summary& after) {
  for (std::size_t index = 0; index < before_.arenas.size(); ++index) {
    const ArenaSummary& arena = before_.arenas[index];
    const Bytes total = total_after(before_, index, after);
    const Bytes saved = arena.total_bytes() - total;
    if (arena.capacity) advice.fits = fits(after);
    if (saved < 0) {
      if (arena.capacity && total > *arena.capacity) return;
      advice.caveat += text("{}the {} arena grows to {} bytes", advice.caveat.empty() ? "" : "; ",
                            printable(to_string(arena.device)), with_commas(total));
    } else if (saved > advice.saved_bytes && (before_.fits() || !arena.fits())) {
      advice.arena = index;
      advice.total_bytes = total;
      advice.saved_bytes = saved;
    }
  }
  const auto is_same = [&](const report::Advice& known) { return known.change == advice.change; };
  if (advice.saved_bytes > 0 && std::ranges::none_of(found_, is_same)) {
    found_.push_back(std::move(advice));
  }
}

void Trials::attempt(const Change& change) {
  if (const std::optional<Outcome> after = run(change)) offer(change.advice, after->summary);
}

void Trials::conclude(Summary& summary) && {
  summary.advice = report::shortlist(std::move(found_), !before_.fits());
  const bool is_empty = summary.advice->empty();
  if (!is_empty) summary.hint.clear();
  if (!is_empty && budget_.is_timed()) {
    summary.notes.emplace_back("the figures of the advice are those of a run with no time limit");
  }
  if (patience_ == Patience::brief) return;
  if (has_left_one_out_) {
    summary.notes.push_back(
        text("{} tried, {}", has_finished_one_ ? "not every change was" : "no change could be",
             budget_.is_spent() ? "for lack of time" : "since planning this input takes long"));
  } else if (is_empty) {
    summary.notes.emplace_back("no change was found that makes it smaller");
  }
}

void try_cuts(
    Trials& trials, std::size_t arena, report::Forecast forecast, bool can_learn,
    const std::function<Change(const report::Forecast&, const report::Cuts&)>& make_change) {
  const std::vector<report::Cuts> halvings = forecast.halvings();
  const ArenaSummary& before = trials.before().arenas[arena];
  const Bytes excess = before.fits() ? 0 : before.total_bytes() - *before.capacity;

  // The forecast knows nothing of holes, so each plan corrects the goal for the next.
  Bytes goal = forecast.height() - excess;
  std::vector<report::Cuts> tried;
  std::optional<std::pair<report::Advice, Summary>> mildest;
  for (int tries = 0; excess > 0 && tries < max_tries_to_fit && trials.may_start(); ++tries) {
    const std::optional<report::Cuts> cuts = forecast.cuts_to(goal);
    if (!cuts || cuts->empty()) break;
    if (std::ranges::count(tried, *cuts) > 0) {
      if (mildest) break;
      goal -= std::max(excess, goal / 64);
      continue;
    }
    tried.push_back(*cuts);
    const Change change = make_change(forecast, *cuts);
    std::optional<Outcome> after = trials.run(change);
    if (!after) break;
    const Bytes slack = *before.capacity - after->summary.arenas[arena].total_bytes();
    if (slack >= 0) mildest.emplace(change.advice, after->summary);
    if (mildest && slack <= excess / 8) break;

    if (slack < 0 && can_learn) {
      explain(*after);
      if (const auto& found = after->summary.arenas[arena].explanation)
        forecast.learn(*found, *cuts);
      if (forecast.cuts_to(goal) != cuts) continue;
    }
    goal += slack;
  }
  if (mildest) trials.offer(std::move(mildest->first), mildest->second);
  for (const report::Cuts& cuts : halvings) trials.attempt(make_change(forecast, cuts));
}

}  // namespace arenaplan::jobs
