#include "runtime/rehearsal/pattern.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace arenaplan::rehearsal {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Mixes the low byte into the other three. It is its own inverse.
std::uint32_t spread(std::uint32_t value) { return value ^ ((value & 0xffU) * 0x01010100U); }

std::uint64_t noise(std::uint64_t run, std::uint64_t word) {
  const std::uint64_t mixed = (word + (run + 1) * 0xd1342543de82ef95) * 0x9e3779b97f4a7c15;
  return mixed ^ (mixed >> 32);
}

std::byte byte_of(std::uint64_t word, std::uint64_t at) {
  return static_cast<std::byte>(word >> (at % 8 * 8));
}

}  // namespace

void Pattern::fill(std::span<std::byte> bytes) const {
  const std::uint64_t code = spread(stamp) * std::uint64_t{0x100000001};
  const auto first = static_cast<std::uint64_t>(position);
  for (std::size_t i = 0; i < bytes.size();) {
    const std::uint64_t word = code ^ noise(run, (first + i) / 8);
    if ((first + i) % 8 == 0 && bytes.size() - i >= 8) {
      std::memcpy(&bytes[i], &word, 8);
      i += 8;
    } else {
      bytes[i] = byte_of(word, first + i);
      ++i;
    }
  }
}

std::optional<std::size_t> Pattern::first_difference(std::span<const std::byte> bytes) const {
  std::array<std::byte, 4096> wanted;
  for (std::size_t at = 0; at < bytes.size(); at += wanted.size()) {
    const auto found = bytes.subspan(at, std::min(wanted.size(), bytes.size() - at));
    Pattern{stamp, run, position + static_cast<Bytes>(at)}.fill({wanted.data(), found.size()});
    if (std::memcmp(found.data(), wanted.data(), found.size()) == 0) continue;
    return at + (std::mismatch(found.begin(), found.end(), wanted.begin()).first - found.begin());
  }
  return std::nullopt;
}

Stamp guess_stamp(std::span<const std::byte> bytes, std::uint64_t run, Bytes position) {
  const auto first = static_cast<std::uint64_t>(position);
  const auto plain = [&](std::size_t i) {
    return std::to_integer<Stamp>(bytes[i] ^ byte_of(noise(run, (first + i) / 8), first + i));
  };
  if (bytes.size() < 4) return plain(0);
  Stamp code = 0;
  for (std::size_t i = 0; i < 4; ++i) code |= plain(i) << ((first + i) % 4 * 8);
  return spread(code);
}

}  // namespace arenaplan::rehearsal
