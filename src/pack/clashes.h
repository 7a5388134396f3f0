#pragma once

#include <optional>
#include <span>
#include <vector>

#include "arenaplan/model/problem.h"

namespace arenaplan::packing {

/// A buffer's offset less that of `other` must lie outside [low, high].
struct Clash {
  BufferId other = 0;
  Bytes low = 0;
  Bytes high = 0;
};

/// Every rule between two buffers, with gaps and permits worked in. It grows with the square of
/// the buffers that are live together, so it is made only where that is little.
class Clashes {
 public:
  /// Empty if the tidy `problem` has more than about `max_pairs` pairs to look at.
  static std::optional<Clashes> find(const Problem& problem, std::size_t max_pairs);

  std::span<const Clash> of(BufferId id) const {
    return std::span(clashes_).subspan(starts_[id], starts_[id + 1] - starts_[id]);
  }
  std::size_t size() const { return clashes_.size(); }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Clash> clashes_;
};

}  // namespace arenaplan::packing
