#pragma once

#include <vector>

#include "arenaplan/model/problem.h"
#include "pack/pairs/agenda.h"
#include "pack/pairs/choices.h"
#include "pack/pairs/meter.h"
#include "pack/pairs/rules.h"

namespace arenaplan::packing::pairs {

/// The least and the greatest offset that the imposed sides leave each buffer, and how each came
/// about. The least offsets together keep all those sides.
///
/// As limits rise, it takes each side whose opposite has no room left, and puts on the agenda each
/// open clash that the least offsets run into.
class Limits {
 public:
  Limits(const Rules& rules, Choices& choices, Agenda& agenda, Meter& meter);

  /// False if some buffer has no room even by itself.
  bool start(const Problem& problem, Bytes capacity);

  Bytes least_offset(BufferId id) const { return values_[least_of(id)]; }
  /// How far the least offsets are from keeping a side; not positive if they do.
  Bytes shortfall(Side side) const {
    const Rules::Rule& rule = rules_.of(side);
    return least_offset(rule.lower) + rule.distance - least_offset(rule.upper);
  }

  /// Puts a taken side into force. If that cannot be, it returns false and adds to `causes` some
  /// taken sides that do not go together. If the meter runs out, the limits are left unfinished.
  bool impose(Side side, std::vector<Side>& causes);
  /// Adds the sides that left no room for the opposite of one that this took.
  void explain(Side side, std::vector<Side>& causes);

  /// Says that no guess is in force, so that the limits so far need no explaining.
  void settle() { settled_ = static_cast<RiseId>(rises_.size()); }

  struct Mark {
    std::size_t rises = 0;
    std::size_t imposed = 0;
  };
  Mark mark() const { return {rises_.size(), imposed_.size()}; }
  void undo(const Mark& mark);

 private:
  struct Rise {
    Bytes value = 0;
    Limit limit = 0;
    RiseId previous = none;  ///< Of the same limit.
    RiseId source = none;    ///< What pushed it,
    Side side = none;        ///< and through which side.
  };

  bool spread(Limit origin, const Rules::Push& first, std::vector<Side>& causes);
  bool push_on(RiseId source, Limit origin, std::vector<Side>& causes);
  bool raise(RiseId source, const Rules::Push& push, std::vector<Side>& causes);
  bool is_endless(RiseId last, std::vector<Side>& causes);

  void explain_lack_of_room(RiseId near, Bytes distance, RiseId far, std::vector<Side>& causes);
  void explain_value(RiseId rise, Bytes needed, std::vector<Side>& causes);
  RiseId first_to_reach(RiseId rise, Bytes needed);

  const Rules& rules_;
  Choices& choices_;
  Agenda& agenda_;
  Meter& meter_;
  std::vector<Bytes> values_;
  std::vector<RiseId> latest_;
  std::vector<Rise> rises_;
  RiseId settled_ = 0;
  RiseId spread_from_ = 0;  ///< The first rise that the side being imposed has caused.
  std::vector<std::uint8_t> is_imposed_;
  std::vector<Side> imposed_;
};

}  // namespace arenaplan::packing::pairs
