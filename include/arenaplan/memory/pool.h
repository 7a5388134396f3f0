#pragma once

#include <cstdint>
#include <memory>

#include "arenaplan/memory/device_allocator.h"
#include "arenaplan/memory/tensor.h"

namespace arenaplan {

struct PoolOptions {
  /// The most bytes that it may hold from the device at once.
  Bytes limit = max_bytes;
  /// The least that it asks the device for at a time.
  Bytes chunk_bytes = Bytes{2} << 20;
};

struct PoolStatistics {
  Bytes live_bytes = 0;      ///< In blocks that have not been freed.
  Bytes pending_bytes = 0;   ///< Freed, but a stream may not have finished with them.
  Bytes reserved_bytes = 0;  ///< Held from the device.
  Bytes peak_live_bytes = 0;
  Bytes peak_reserved_bytes = 0;
  std::uint64_t allocations = 0;
  std::uint64_t device_allocations = 0;
};

/// A block of a Pool. It is a plain value, whose `id` tells it from any other block of any pool.
struct PoolBlock {
  Region region;
  struct Id {
    std::uint64_t pool = 0;
    std::uint64_t block = 0;
  } id;
};

/// Memory for sizes that no plan knows, reused without racing the streams that used it.
class Pool {
 public:
  static Result<Pool> create(std::shared_ptr<DeviceAllocator> allocator,
                             const PoolOptions& options = {});
  Pool(Pool&&) noexcept;
  Pool& operator=(Pool&&) noexcept;
  ~Pool();

  /// For work queued on `stream` from now on. With no stream, it is safe for anyone at once.
  Result<PoolBlock> allocate(Bytes bytes, Bytes alignment,
                             const std::shared_ptr<Stream>& stream = {});
  /// Says that another stream uses the block too.
  Result<void> use_on(const PoolBlock& block, const std::shared_ptr<Stream>& stream);
  /// May be called as soon as the last work on the block is queued.
  Result<void> free(const PoolBlock& block);

  /// A block that frees itself with its last copy, even if that outlives the Pool.
  Result<Tensor> allocate_tensor(DType dtype, std::span<const std::int64_t> shape,
                                 const std::shared_ptr<Stream>& stream = {});

  /// Gives idle chunks back to the device until it holds at most `keep` bytes, if it can.
  Result<void> trim(Bytes keep = 0);
  PoolStatistics statistics() const;

 private:
  class State;
  explicit Pool(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

}  // namespace arenaplan
