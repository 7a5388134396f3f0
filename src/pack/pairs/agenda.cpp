#include "pack/pairs/agenda.h"

#include <utility>

namespace arenaplan::packing::pairs {
namespace {

constexpr double blame_kept = 0.95;
constexpr double most_blame = 1e100;

}  // namespace

Agenda::Agenda(std::vector<double> urgencies, Meter& meter)
    : meter_(meter), urgencies_(std::move(urgencies)), places_(urgencies_.size(), none) {
  for (ClashId clash = 0; clash < urgencies_.size(); ++clash) add(clash);
}

void Agenda::add(ClashId clash) {
  if (places_[clash] != none) return;
  heap_.push_back(clash);
  move_up(clash, heap_.size() - 1);
}

std::optional<ClashId> Agenda::pop() {
  if (heap_.empty()) return std::nullopt;
  const ClashId first = heap_.front();
  const ClashId last = heap_.back();
  heap_.pop_back();
  places_[first] = none;
  popped_.push_back(first);
  if (heap_.empty()) return first;

  std::size_t hole = 0;
  for (std::size_t child = 1; child < heap_.size(); child = 2 * hole + 1) {
    if (child + 1 < heap_.size()) child += urgencies_[heap_[child + 1]] > urgencies_[heap_[child]];
    put(heap_[child], hole);
    hole = child;
    meter_.add(6);
  }
  move_up(last, hole);
  return first;
}

void Agenda::restore(std::size_t mark) {
  for (; popped_.size() > mark; popped_.pop_back()) add(popped_.back());
}

void Agenda::blame(ClashId clash) {
  urgencies_[clash] += blame_;
  if (places_[clash] != none) move_up(clash, places_[clash]);
}

void Agenda::fade() {
  blame_ /= blame_kept;
  if (blame_ < most_blame) return;
  for (double& urgency : urgencies_) urgency /= most_blame;
  blame_ /= most_blame;
}

void Agenda::move_up(ClashId clash, std::size_t place) {
  for (; place > 0 && urgencies_[heap_[(place - 1) / 2]] < urgencies_[clash];
       place = (place - 1) / 2) {
    put(heap_[(place - 1) / 2], place);
    meter_.add(4);
  }
  put(clash, place);
  meter_.add(10);
}

}  // namespace arenaplan::packing::pairs
