#pragma once

#include <memory>
#include <utility>

#include "arenaplan/memory/device_allocator.h"

namespace arenaplan {

/// Owns one allocation, and keeps its allocator alive.
class Allocation {
 public:
  /// Zero bytes is valid, and has an address of its own. A negative or overflowing size, or an
  /// alignment that is not a power of two, fails without calling the allocator.
  static Result<Allocation> create(std::shared_ptr<DeviceAllocator> allocator, Bytes bytes,
                                   Bytes alignment);

  Allocation(Allocation&&) noexcept = default;
  Allocation& operator=(Allocation&& other) noexcept;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  Region region() const { return whole_.slice(0, bytes_); }
  /// Null once it has been moved from.
  const std::shared_ptr<DeviceAllocator>& allocator() const { return allocator_; }

 private:
  Allocation(std::shared_ptr<DeviceAllocator> allocator, Region whole, Bytes bytes)
      : allocator_(std::move(allocator)), whole_(whole), bytes_(bytes) {}

  std::shared_ptr<DeviceAllocator> allocator_;
  Region whole_;
  Bytes bytes_;
};

}  // namespace arenaplan
