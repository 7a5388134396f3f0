#pragma once

#include <memory>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/device.h"
#include "arenaplan/core/result.h"
#include "arenaplan/memory/region.h"
#include "arenaplan/memory/stream.h"

namespace arenaplan {

/// The memory of one device. Implement it to add a device of your own; any thread may call it.
/// Users take memory as an Allocation, which checks the arguments and does the freeing.
class DeviceAllocator {
 public:
  virtual ~DeviceAllocator() = default;

  /// The same object for as long as the allocator lives.
  virtual const Device& device() const = 0;
  virtual Addressing addressing() const = 0;

  /// `bytes` is from 1 to max_bytes, and `alignment` a power of two up to max_bytes. The content is
  /// unspecified. A device that is full gives ErrorCode::out_of_memory.
  virtual Result<Region> allocate(Bytes bytes, Bytes alignment) = 0;
  /// Takes exactly what allocate() gave, once, when no stream uses it any more.
  virtual void free(Region region) noexcept = 0;

  /// These block until they are done, and are not ordered against any stream.
  virtual Result<void> copy_in(Region to, const void* from) = 0;
  virtual Result<void> copy_out(void* to, Region from) = 0;
  /// By default, through copy_in().
  virtual Result<void> zero(Region region);

  /// By default, ErrorCode::unsupported.
  virtual Result<std::shared_ptr<Stream>> create_stream();
  /// A Stream over a queue that the caller made and keeps alive, such as an engine's own CUstream.
  /// By default, ErrorCode::unsupported.
  virtual Result<std::shared_ptr<Stream>> borrow_stream(void* native_handle);
};

}  // namespace arenaplan
