#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "arenaplan/core/bytes.h"

namespace arenaplan {

/// A set of size classes, laid out as in TLSF: a row for each power of two, cut into 64 equal
/// steps. Two levels of bits find the next class that is in the set without a search.
class SizeClasses {
 public:
  static constexpr unsigned steps = 64;
  /// Enough for twice max_bytes, which is a size and its alignment together.
  static constexpr unsigned rows = 62;
  static constexpr unsigned count = rows * steps;

  /// `bytes` is at least 1. A larger size never has a lower class.
  static unsigned of(Bytes bytes) {
    // A double's exponent is the row, and the top of its fraction is the step.
    constexpr int lower_bits = std::numeric_limits<double>::digits - std::bit_width(steps);
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(bytes));
    return static_cast<unsigned>((bits - std::bit_cast<std::uint64_t>(1.0)) >> lower_bits);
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
