#include "pack/pairs/limits.h"

#include <algorithm>
#include <numeric>

namespace arenaplan::packing::pairs {
namespace {

/// About 50 MB. The search gives up rather than remember more.
constexpr std::size_t max_rises = 2'000'000;

Bytes common_multiple(Bytes a, Bytes b) {
  const Bytes factor = b / std::gcd(a, b);
  return a > unbounded / factor ? unbounded : a * factor;
}

}  // namespace

Limits::Limits(const Rules& rules, Choices& choices, Agenda& agenda, Meter& meter)
    : rules_(rules),
      choices_(choices),
      agenda_(agenda),
      meter_(meter),
      is_imposed_(2 * rules.clashes()) {}

bool Limits::start(const Problem& problem, Bytes capacity) {
  for (const Buffer& buffer : problem.buffers) {
    const std::optional<Bytes> pin = buffer.pinned_offset;
    if (pin.value_or(0) + buffer.size > capacity) return false;
    values_.push_back(pin.value_or(0));
    values_.push_back(pin ? -*pin : align_up(buffer.size - capacity, buffer.alignment));
  }
  for (Limit limit = 0; limit < values_.size(); ++limit) {
    latest_.push_back(limit);
    rises_.push_back({values_[limit], limit});
  }
  settle();
  std::vector<Side> no_causes;
  for (Limit limit = 0; limit < values_.size(); limit += 2) push_on(limit, none, no_causes);
  return true;
}

bool Limits::impose(Side side, std::vector<Side>& causes) {
  is_imposed_[side] = 1;
  imposed_.push_back(side);
  meter_.add(20);
  const Rules::Rule& rule = rules_.of(side);
  const Limit lower = least_of(rule.lower);
  const Limit upper = least_of(rule.upper);
  return spread(lower, {upper, side, rule.distance}, causes) &&
         spread(counterpart(upper), {counterpart(lower), side, rule.distance}, causes);
}

void Limits::undo(const Mark& mark) {
  meter_.add(4 * (rises_.size() - mark.rises));
  for (; rises_.size() > mark.rises; rises_.pop_back()) {
    const Rise& rise = rises_.back();
    latest_[rise.limit] = rise.previous;
    values_[rise.limit] = rises_[rise.previous].value;
  }
  for (; imposed_.size() > mark.imposed; imposed_.pop_back()) is_imposed_[imposed_.back()] = 0;
}

/// Breadth first, with the new rises as the queue.
bool Limits::spread(Limit origin, const Rules::Push& first, std::vector<Side>& causes) {
  spread_from_ = static_cast<RiseId>(rises_.size());
  if (!raise(latest_[origin], first, causes)) return false;
  for (RiseId next = spread_from_; next < rises_.size() && !meter_.is_spent(); ++next) {
    if (latest_[rises_[next].limit] == next && !push_on(next, origin, causes)) return false;
    if (rises_.size() > max_rises) meter_.give_up();
  }
  return true;
}

bool Limits::push_on(RiseId source, Limit origin, std::vector<Side>& causes) {
  const Limit limit = rises_[source].limit;
  const Bytes value = rises_[source].value;
  // The sides went together before the newest, so any circle without end passes through that.
  if (limit == origin && is_endless(source, causes)) return false;

  const std::span<const Rules::Push> pushes = rules_.pushes_from(limit);
  meter_.add(20 + 5 * pushes.size());
  for (const Rules::Push& push : pushes) {
    const Bytes wanted = value + push.distance;
    if (wanted <= values_[push.target]) continue;
    if (is_imposed_[push.side] != 0) {
      if (!raise(source, push, causes)) return false;
    } else if (choices_.is_open(push.side)) {
      const Limit far = counterpart(push.target);
      if (wanted + values_[far] > 0) {
        choices_.take(opposite(push.side), {.near = source, .far = latest_[far]});
      } else if (limit % 2 == 0 && shortfall(opposite(push.side)) > 0) {
        agenda_.add(clash_of(push.side));
      }
    }
  }
  return true;
}

bool Limits::raise(RiseId source, const Rules::Push& push, std::vector<Side>& causes) {
  const Bytes wanted = rises_[source].value + push.distance;
  if (wanted <= values_[push.target]) return true;
  const Limit far = counterpart(push.target);
  if (wanted + values_[far] > 0) {
    causes.push_back(push.side);
    explain_lack_of_room(source, push.distance, latest_[far], causes);
    return false;
  }
  values_[push.target] = align_up(wanted, rules_.alignment(push.target));
  rises_.push_back({values_[push.target], push.target, latest_[push.target], source, push.side});
  latest_[push.target] = static_cast<RiseId>(rises_.size() - 1);
  meter_.add(15);
  return true;
}

/// A limit has pushed itself up, round a circle of sides. That never ends if their distances sum to
/// more than 0. If it is rounding that lifts it, it ends within a common multiple of the
/// alignments or never, since offsets that keep those sides still do when all are moved by that.
bool Limits::is_endless(RiseId last, std::vector<Side>& causes) {
  const std::size_t before = causes.size();
  Bytes rounding = 0;
  Bytes period = 1;
  for (RiseId at = last; at >= spread_from_; at = rises_[at].source) {
    const Rise& rise = rises_[at];
    const Rise& source = rises_[rise.source];
    causes.push_back(rise.side);
    const Bytes added = rise.value - source.value - rules_.of(rise.side).distance;
    rounding = std::min(rounding + added, unbounded);
    period = common_multiple(period, rules_.alignment(rise.limit));
    meter_.add(25);
    if (source.limit != rises_[last].limit) continue;
    const Bytes gain = rises_[last].value - source.value;
    if (gain > rounding || gain >= period) return true;
  }
  causes.resize(before);
  return false;
}

void Limits::explain(Side side, std::vector<Side>& causes) {
  const Reason& reason = choices_.reason_for(side);
  explain_lack_of_room(reason.near, rules_.of(opposite(side)).distance, reason.far, causes);
}

/// The two values and the distance sum to more than 0. Any excess is spent on earlier causes, which
/// hold in more of the search.
void Limits::explain_lack_of_room(RiseId near, Bytes distance, RiseId far,
                                  std::vector<Side>& causes) {
  near = first_to_reach(near, 1 - distance - rises_[far].value);
  explain_value(near, rises_[near].value, causes);
  explain_value(far, 1 - distance - rises_[near].value, causes);
}

void Limits::explain_value(RiseId rise, Bytes needed, std::vector<Side>& causes) {
  for (rise = first_to_reach(rise, needed); rise >= settled_;
       rise = first_to_reach(rises_[rise].source, needed)) {
    const Side side = rises_[rise].side;
    const Bytes alignment = rules_.alignment(rises_[rise].limit);
    causes.push_back(side);
    needed = align_up(needed, alignment) - alignment + 1 - rules_.of(side).distance;
    meter_.add(12);
  }
}

RiseId Limits::first_to_reach(RiseId rise, Bytes needed) {
  while (rise >= settled_ && rises_[rises_[rise].previous].value >= needed) {
    rise = rises_[rise].previous;
    meter_.add(4);
  }
  return rise;
}

}  // namespace arenaplan::packing::pairs
