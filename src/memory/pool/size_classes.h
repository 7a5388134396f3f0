#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "arenaplan/core/bytes.h"

namespace arenaplan {

/// A set of size classes, laid out as in TLSF: a row for each power of two, cut into 64 equal
/// steps. Two levels of bits find the next class that is in the set without a search.
class SizeClasses {
 public:
  static constexpr unsigned steps = 64;
  /// Enough for twice max_bytes, which is a size and its alignment together.
  static constexpr unsigned rows = 58;
  static constexpr unsigned count = rows * steps;

  /// A larger size never has a lower class.
  static unsigned of(Bytes bytes) {
    const auto size = static_cast<std::uint64_t>(bytes);
    const auto shift = static_cast<unsigned>(std::bit_width(size | steps) - std::bit_width(steps));
    return shift * steps + static_cast<unsigned>(size >> shift);
  }

  void insert(unsigned size_class) {
    steps_[size_class / steps] |= bit(size_class % steps);
    rows_ |= bit(size_class / steps);
  }

  void erase_if(bool condition, unsigned size_class) {
    std::uint64_t& row = steps_[size_class / steps];
    row &= ~(std::uint64_t{condition} << size_class % steps);
    rows_ &= ~(std::uint64_t{row == 0} << size_class / steps);
  }

  /// The lowest class in the set that is not below `size_class`, or `count`.
  unsigned first_from(unsigned size_class) const {
    unsigned row = size_class / steps;
    if (const std::uint64_t rest = steps_[row] >> size_class % steps; rest != 0) {
      return size_class + std::countr_zero(rest);
    }
    const std::uint64_t higher = rows_ >> (row + 1);
    if (higher == 0) return count;
    row += 1 + std::countr_zero(higher);
    return row * steps + std::countr_zero(steps_[row]);
  }

  /// Bit `n`, from 1, says whether `size_class + n` is in the set and in the same row.
  std::uint64_t above_in_row(unsigned size_class) const {
    return (steps_[size_class / steps] >> size_class % steps) & ~bit(0);
  }

 private:
  static std::uint64_t bit(unsigned index) { return std::uint64_t{1} << index; }

  std::uint64_t rows_ = 0;
  std::array<std::uint64_t, rows> steps_{};
};

}  // namespace arenaplan
