#pragma once

#include <cstddef>
#include <cstdint>

#include "arenaplan/core/bytes.h"

namespace arenaplan {

/// What the handle of a device's Region is.
enum class Addressing : std::uint8_t {
  host,    ///< A pointer that the CPU can use.
  device,  ///< A pointer that only the device can use, such as CUDA's.
  opaque,  ///< No pointer at all, such as a cl_mem. The offset must travel beside it.
};

/// Some bytes of one allocation. It owns nothing.
struct Region {
  void* handle = nullptr;
  Bytes offset = 0;
  Bytes bytes = 0;

  /// The first byte. It has no meaning with Addressing::opaque.
  void* address() const { return static_cast<std::byte*>(handle) + offset; }

  /// The caller keeps it within this one.
  Region slice(Bytes start, Bytes length) const { return {handle, offset + start, length}; }

  friend bool operator==(const Region&, const Region&) = default;
};

}  // namespace arenaplan
