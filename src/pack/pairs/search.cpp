// Every clash has two sides, each of which keeps one buffer some distance above another. The least
// offsets that keep the sides taken so far are a layout as soon as they run into no other clash,
// so only a clash that they do run into is ever guessed. A failure is traced back to a clause, a
// few sides of which one must be taken, and the search returns to where that first says something.

#include "pack/pairs/search.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "pack/dice.h"
#include "pack/pairs/agenda.h"
#include "pack/pairs/choices.h"
#include "pack/pairs/clauses.h"
#include "pack/pairs/limits.h"
#include "pack/pairs/meter.h"
#include "pack/pairs/rules.h"

namespace arenaplan::packing {
namespace pairs {
namespace {

constexpr std::int64_t failures_per_restart = 50;
constexpr std::size_t work_to_set_up_a_clash = 150;
/// About 30 MB. The search gives up rather than remember more.
constexpr std::size_t max_popped = 8'000'000;

/// Until there are failures to go by, clashes are taken in order of time, one way or the other.
std::vector<double> first_urgencies(const Rules& rules, std::uint64_t seed) {
  Dice dice(seed);
  const bool is_forwards = dice.below(2) == 0;
  std::vector<double> urgencies(rules.clashes());
  const auto count = static_cast<double>(urgencies.size());
  for (ClashId clash = 0; clash < urgencies.size(); ++clash) {
    const double place = (clash + 4 * dice.fraction()) / (count + 4);
    urgencies[clash] = is_forwards ? 1 - place : place;
  }
  return urgencies;
}

class PairSearch {
 public:
  PairSearch(const Problem& problem, const Clashes& clashes, const Question& question,
             Deadline& deadline)
      : problem_(problem),
        capacity_(question.capacity),
        meter_(question.work, deadline),
        rules_(problem, clashes),
        choices_(rules_.clashes()),
        agenda_(first_urgencies(rules_, question.seed), meter_),
        clauses_(rules_.clashes(), choices_, meter_),
        limits_(rules_, choices_, agenda_, meter_),
        preferred_(rules_.clashes(), none),
        is_traced_(rules_.clashes()) {
    meter_.add(work_to_set_up_a_clash * rules_.clashes() + 20 * problem.buffers.size());
  }

  Answer run(const Layout& guide) {
    Outcome outcome = limits_.start(problem_, capacity_) ? Outcome::restart : Outcome::exhausted;
    for (std::int64_t run = 1; outcome == Outcome::restart; ++run) {
      if (choices_.level() > 0) return_to(0);
      if (guide.exists()) prefer_sides_of(guide);
      outcome = descend(failures_per_restart * luby(run));
    }
    return {outcome == Outcome::fits ? layout() : Layout{}, outcome == Outcome::exhausted,
            meter_.used()};
  }

 private:
  enum class Outcome { fits, exhausted, restart, given_up };

  /// How things stood just before a guess.
  struct Mark {
    Limits::Mark limits;
    std::size_t agenda = 0;
  };

  void prefer_sides_of(const Layout& guide) {
    for (Side side = 0; side < 2 * rules_.clashes(); ++side) {
      const auto [lower, upper, distance] = rules_.of(side);
      if (guide.offsets[upper] - guide.offsets[lower] >= distance)
        preferred_[clash_of(side)] = side;
    }
    meter_.add(5 * rules_.clashes());
  }

  Outcome descend(std::int64_t failures) {
    while (true) {
      const bool holds = propagate();
      if (!holds && choices_.level() == 0) return Outcome::exhausted;
      if (meter_.is_spent() || agenda_.mark() > max_popped) return Outcome::given_up;
      if (!holds) {
        learn();
        --failures;
      } else if (failures <= 0) {
        return Outcome::restart;
      } else if (!guess()) {
        return Outcome::fits;
      }
    }
  }

  /// Draws the consequences of the sides taken, the cheap ones first. False if they do not go
  /// together, with the culprits in `causes_`.
  bool propagate() {
    causes_.clear();
    const std::vector<Side>& taken = choices_.taken();
    while (imposed_ < taken.size() && !meter_.is_spent()) {
      const bool holds = followed_ < taken.size() ? clauses_.follow(taken[followed_++], causes_)
                                                  : limits_.impose(taken[imposed_++], causes_);
      if (!holds) return false;
    }
    return true;
  }

  /// False if the least offsets run into no clash.
  bool guess() {
    if (choices_.level() == 0) {
      limits_.settle();
      agenda_.settle();
    }
    while (const std::optional<ClashId> clash = agenda_.pop()) {
      const Side side = 2 * *clash;
      if (!choices_.is_open(side)) continue;
      const Side nearer =
          limits_.shortfall(side) < limits_.shortfall(opposite(side)) ? side : opposite(side);
      Side& preferred = preferred_[*clash];
      if (preferred == none) preferred = nearer;
      if (limits_.shortfall(nearer) <= 0) continue;
      marks_.push_back({limits_.mark(), agenda_.mark() - 1});
      choices_.guess(preferred);
      return true;
    }
    return false;
  }

  void return_to(Level level) {
    const std::size_t kept = choices_.count_at(level);
    for (const Side side : std::span(choices_.taken()).subspan(kept)) {
      preferred_[clash_of(side)] = side;
    }
    meter_.add(8 * (choices_.taken().size() - kept));
    choices_.return_to(level);
    limits_.undo(marks_[level].limits);
    agenda_.restore(marks_[level].agenda);
    marks_.resize(level);
    followed_ = imposed_ = kept;
  }

  /// Makes a clause of the failure in `causes_`, and goes back to take the one side that it leaves.
  void learn() {
    trace_failure();
    shorten_lesson();
    for (const Side side : traced_) is_traced_[clash_of(side)] = 0;
    traced_.clear();

    std::sort(lesson_.begin(), lesson_.end(), [&](Side a, Side b) {
      return std::pair(choices_.level_of(a), a) > std::pair(choices_.level_of(b), b);
    });
    Level levels = 1;
    for (std::size_t at = 1; at < lesson_.size(); ++at) {
      levels += choices_.level_of(lesson_[at]) != choices_.level_of(lesson_[at - 1]) ? 1 : 0;
    }
    meter_.add(200 + 30 * lesson_.size());

    if (lesson_.size() == 1) {
      return_to(0);
      choices_.take(lesson_[0], {});
    } else {
      return_to(choices_.level_of(lesson_[1]));
      choices_.take(lesson_[0], {.clause = clauses_.add(lesson_, levels)});
    }
    agenda_.fade();
    clauses_.forget();
  }

  /// Replaces causes by their own, latest first, until only one is of the present level. The
  /// opposites of those that remain are the lesson.
  void trace_failure() {
    lesson_.clear();
    std::size_t pending = 0;
    for (auto latest = choices_.taken().end();;) {
      for (const Side cause : causes_) {
        if (is_traced_[clash_of(cause)] != 0 || choices_.level_of(cause) == 0) continue;
        is_traced_[clash_of(cause)] = 1;
        traced_.push_back(cause);
        agenda_.blame(clash_of(cause));
        if (choices_.level_of(cause) == choices_.level()) {
          ++pending;
        } else {
          lesson_.push_back(opposite(cause));
        }
      }
      do {
        --latest;
      } while (is_traced_[clash_of(*latest)] == 0);
      if (--pending == 0) return lesson_.push_back(opposite(*latest));
      explain(*latest);
    }
  }

  /// Drops each side whose refusal follows from that of the others.
  void shorten_lesson() {
    std::erase_if(lesson_, [&](Side side) {
      if (choices_.level_of(side) == choices_.level() || choices_.reason_for(side).is_guess()) {
        return false;
      }
      explain(opposite(side));
      return std::all_of(causes_.begin(), causes_.end(), [&](Side cause) {
        return is_traced_[clash_of(cause)] != 0 || choices_.level_of(cause) == 0;
      });
    });
  }

  /// Replaces `causes_` by those of a taken side that is no guess.
  void explain(Side side) {
    causes_.clear();
    if (choices_.reason_for(side).clause != none) {
      clauses_.explain(side, causes_);
    } else {
      limits_.explain(side, causes_);
    }
    meter_.add(25 + 5 * causes_.size());
  }

  Layout layout() const {
    std::vector<Bytes> offsets(problem_.buffers.size());
    for (BufferId id = 0; id < offsets.size(); ++id) offsets[id] = limits_.least_offset(id);
    return measure(problem_, std::move(offsets));
  }

  const Problem& problem_;
  Bytes capacity_;
  Meter meter_;
  Rules rules_;
  Choices choices_;
  Agenda agenda_;
  Clauses clauses_;
  Limits limits_;
  std::vector<Mark> marks_;
  std::size_t followed_ = 0;     ///< How many of the taken sides the clauses have seen,
  std::size_t imposed_ = 0;      ///< and how many the limits.
  std::vector<Side> preferred_;  ///< By clash: its last side in this run, or else the guide's.
  std::vector<Side> causes_;
  std::vector<Side> lesson_;
  std::vector<Side> traced_;
  std::vector<std::uint8_t> is_traced_;
};

}  // namespace
}  // namespace pairs

Answer search_pairs(const Problem& problem, const Clashes& clashes, const Layout& guide,
                    const Question& question, Deadline& deadline) {
  return pairs::PairSearch(problem, clashes, question, deadline).run(guide);
}

}  // namespace arenaplan::packing
