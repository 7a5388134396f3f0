#pragma once

// The bytes that a write leaves. They depend on the write, the run and the position in the
// allocation, so that stale or shifted data is wrong too, and the writer can be read from them.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "arenaplan/core/bytes.h"

namespace arenaplan::rehearsal {

/// Numbers the writes of a method. Two stamps differ in any four bytes in a row, and in every
/// single byte unless they are a multiple of 256 apart.
using Stamp = std::uint32_t;

inline constexpr Stamp released_stamp = 0;

struct Pattern {
  Stamp stamp = 0;
  std::uint64_t run = 0;
  Bytes position = 0;  ///< Of the first byte.

  void fill(std::span<std::byte> bytes) const;
  std::optional<std::size_t> first_difference(std::span<const std::byte> bytes) const;
};

/// The stamp that would have left the first four of `bytes`, or with fewer, the first one. Any
/// bytes give some stamp, so the caller must see whether that write was really there.
Stamp guess_stamp(std::span<const std::byte> bytes, std::uint64_t run, Bytes position);

}  // namespace arenaplan::rehearsal
