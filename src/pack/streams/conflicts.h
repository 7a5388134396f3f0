#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "arenaplan/model/problem.h"
#include "pack/attempt.h"
#include "pack/deadline.h"

namespace arenaplan::packing {

/// Sets of buffers are kept as bits, in blocks of this many consecutive ids.
inline constexpr BufferId block_size = 64;

inline std::uint64_t bit_of(BufferId id) { return std::uint64_t{1} << id % block_size; }

template <class Visit>
void for_each_in_block(BufferId block, std::uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) {
    visit(block * block_size + static_cast<BufferId>(std::countr_zero(bits)));
  }
}

/// Which buffers are live together, at a few bits a pair. Permits are left out.
class Conflicts {
 public:
  struct Word {
    BufferId block = 0;
    std::uint64_t bits = 0;
  };

  /// Empty if the tidy `problem` has over `max_pairs` pairs to look at, or the deadline passes.
  static std::optional<Conflicts> find(const Problem& problem, Work max_pairs, Deadline& deadline);

  /// The blocks that hold any of the buffer's rivals, in order.
  std::span<const Word> of(BufferId id) const { return rows_[id]; }

  Work pairs() const { return pairs_; }

  template <class Visit>
  void for_each_rival(BufferId id, Visit visit) const {
    for (const auto& [block, bits] : of(id)) for_each_in_block(block, bits, visit);
  }

 private:
  void add(BufferId id, BufferId rival);

  std::vector<std::vector<Word>> rows_;
  Work pairs_ = 0;
};

}  // namespace arenaplan::packing
