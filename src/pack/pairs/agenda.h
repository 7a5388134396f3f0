#pragma once

#include <optional>
#include <vector>

#include "pack/pairs/choices.h"
#include "pack/pairs/meter.h"

namespace arenaplan::packing::pairs {

/// The clashes that may need a guess. Those with a part in recent failures come first.
class Agenda {
 public:
  /// All are on it at first. `urgencies` are below 1, so that one failure outweighs them.
  Agenda(std::vector<double> urgencies, Meter& meter);

  void add(ClashId clash);
  std::optional<ClashId> pop();

  /// How many have been popped and not restored.
  std::size_t mark() const { return popped_.size(); }
  /// Adds again all that were popped since the mark.
  void restore(std::size_t mark);
  /// Says that none popped so far will be restored.
  void settle() { popped_.clear(); }

  void blame(ClashId clash);
  /// Makes all blame so far count for a little less.
  void fade();

 private:
  void move_up(ClashId clash, std::size_t place);
  void put(ClashId clash, std::size_t place) {
    heap_[place] = clash;
    places_[clash] = static_cast<std::uint32_t>(place);
  }

  Meter& meter_;
  std::vector<double> urgencies_;
  double blame_ = 1;
  std::vector<ClashId> heap_;
  std::vector<std::uint32_t> places_;
  std::vector<ClashId> popped_;
};

}  // namespace arenaplan::packing::pairs
