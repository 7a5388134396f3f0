#pragma once

#include <cstdint>
#include <limits>
#include <optional>

namespace arenaplan {

/// A size or an offset. It is signed so that a difference is one too.
using Bytes = std::int64_t;

/// No size, offset or alignment, nor the sum of all of them in one input, may pass this (1 EiB).
/// Validation enforces it, so the code behind it can add a few such sums without checking.
inline constexpr Bytes max_bytes = Bytes{1} << 60;

constexpr bool is_power_of_two(Bytes value) { return value > 0 && (value & (value - 1)) == 0; }

/// Empty if either is negative or the sum overflows.
constexpr std::optional<Bytes> checked_add(Bytes a, Bytes b) {
  if (a < 0 || b < 0 || a > std::numeric_limits<Bytes>::max() - b) return std::nullopt;
  return a + b;
}

/// Empty if either is negative or the product overflows.
constexpr std::optional<Bytes> checked_multiply(Bytes a, Bytes b) {
  if (a < 0 || b < 0 || (b != 0 && a > std::numeric_limits<Bytes>::max() / b)) return std::nullopt;
  return a * b;
}

/// The least multiple of `alignment` that is not below `value`. Both are at most max_bytes, and
/// `alignment` is positive; it need not be a power of two.
constexpr Bytes align_up(Bytes value, Bytes alignment) {
  if (is_power_of_two(alignment)) return (value + alignment - 1) & -alignment;
  const Bytes rest = value % alignment;
  return rest > 0 ? value + (alignment - rest) : value - rest;
}

}  // namespace arenaplan
