#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "arenaplan/memory/pool.h"
#include "memory/pool/offset_allocator.h"

namespace arenaplan {

/// All of a Pool, shared with its tensors. Whatever can fail in a call comes before the first
/// change that matters, so a std::bad_alloc may pass through any of them.
class Pool::State {
 public:
  State(std::shared_ptr<DeviceAllocator> allocator, const PoolOptions& options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  Result<PoolBlock> allocate(Bytes bytes, Bytes alignment, const std::shared_ptr<Stream>& stream);
  Result<void> use_on(const PoolBlock::Id& id, const std::shared_ptr<Stream>& stream);
  Result<void> free(const PoolBlock::Id& id);
  /// For a destructor, which cannot try a failed free() again: the pool does, when it needs room.
  void abandon(const PoolBlock::Id& id) noexcept;
  /// The live block that a tensor lies in. It walks the blocks of one chunk.
  Result<PoolBlock::Id> block_of(const Tensor& tensor);
  Result<void> trim(Bytes keep);
  PoolStatistics statistics();

  DeviceAllocator& allocator() const { return *allocator_; }

 private:
  using RangeId = OffsetAllocator::RangeId;
  using Stamp = OffsetAllocator::Stamp;
  using Lock = std::unique_lock<std::mutex>;
  static constexpr RangeId none = OffsetAllocator::none;

  /// The point in a stream at which a block was freed.
  struct Fence {
    std::shared_ptr<Event> event;
    /// The block, if other streams used it too. Otherwise it is in the lane's heap.
    RangeId shared = none;
  };

  /// What the pool knows of one stream. Its fences are stamped 1, 2, 3… in the stream's order, and
  /// its heap has the free ranges that only this stream may still be using.
  struct Lane {
    /// This keeps the control block, so a later stream at the same address is not taken for it.
    std::weak_ptr<Stream> owner;
    const Stream* address = nullptr;
    OffsetAllocator::HeapId heap = 0;
    Stamp passed = 0;
    std::deque<Fence> fences;  ///< Those after `passed`.
  };

  /// A stream's destructor waits for its work, which may call the pool. So a Use is never
  /// destroyed under the lock.
  struct Use {
    Lane* lane;
    std::shared_ptr<Stream> stream;
  };

  /// A taken range, under the same index.
  struct Block {
    std::uint64_t serial = 0;  ///< 0 once it is freed.
    Bytes bytes = 0;
    std::vector<Use> uses;
    std::uint32_t fences_left = 0;
    bool abandoned = false;
  };

  struct Chunk {
    Region region;
    RangeId first = none;  ///< `none` marks an entry that can be used again.
    Bytes start = 0;       ///< The number that stands for its first byte.
  };

  struct Request {
    Bytes bytes;
    Bytes alignment;
    OffsetAllocator::HeapId heap;
  };

  // pool_blocks.cpp
  bool reserve_bookkeeping();
  bool is_live(const PoolBlock::Id& id) const;
  Error not_live(const PoolBlock::Id& id) const;
  RangeId find(const Request& request) const;
  void free_abandoned();

  // pool_streams.cpp
  Result<Lane*> lane_of(const std::shared_ptr<Stream>& stream);
  Result<void> free_behind_fences(RangeId id);
  Result<void> reclaim(Lane& lane);
  Result<void> reclaim_all();
  Bytes pending_bytes() const;
  Result<void> wait_for_a_fence(Lock& lock);
  bool wait_for_every_stream() noexcept;

  // pool_chunks.cpp
  Result<RangeId> make_room(const Request& request, Lock& lock);
  Result<RangeId> make_room_now(const Request& request);
  Result<RangeId> add_chunk(Bytes bytes, Bytes alignment);
  void release_idle_chunks(Bytes keep);
  Error no_room(const Request& request, const Error& cause) const;

  const std::shared_ptr<DeviceAllocator> allocator_;
  const PoolOptions options_;
  const std::uint64_t id_;

  std::mutex mutex_;
  OffsetAllocator ranges_;
  std::vector<Block> blocks_;
  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> vacant_chunks_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  PoolStatistics statistics_;
  Bytes shared_pending_bytes_ = 0;
  std::size_t abandoned_ = 0;
};

}  // namespace arenaplan
