#include <array>
#include <new>
#include <vector>

#include "pool_fixtures.h"
#include "support/allocation_faults.h"
#include "support/fake_device.h"

namespace arenaplan::test {
namespace {

class PoolTest : public ::testing::Test {
 protected:
  Pool make(Bytes chunk_bytes, Bytes limit = max_bytes) {
    return must(Pool::create(device, {.limit = limit, .chunk_bytes = chunk_bytes}));
  }

  std::shared_ptr<PaperDevice> device = std::make_shared<PaperDevice>();
  std::shared_ptr<ScriptedStream> a = std::make_shared<ScriptedStream>();
  std::shared_ptr<ScriptedStream> b = std::make_shared<ScriptedStream>();
};

TEST_F(PoolTest, BadArgumentsAreRefusedBeforeTheDeviceIsAsked) {
  EXPECT_TRUE(fails_with(Pool::create(nullptr), {"allocator"}));
  EXPECT_TRUE(fails_with(Pool::create(device, {.limit = -1}), {"limit", "-1"}));
  EXPECT_TRUE(fails_with(Pool::create(device, {.chunk_bytes = 0}), {"chunk_bytes"}));
  Pool pool = make(kib);
  EXPECT_TRUE(fails_with(pool.allocate(-1, 1), {"-1"}));
  EXPECT_TRUE(fails_with(pool.allocate(max_bytes + 1, 1), {"bytes"}));
  for (const Bytes alignment : {Bytes{0}, Bytes{-8}, Bytes{48}, 2 * max_bytes}) {
    EXPECT_TRUE(fails_with(pool.allocate(1, alignment), {"power of two"}));
  }
  EXPECT_TRUE(fails_with(pool.trim(-1), {"-1"}));
  EXPECT_EQ(device->live(), 0);
  EXPECT_TRUE(fails_with(pool.use_on(must(pool.allocate(1, 1)), nullptr), {"null stream"}));
}

TEST_F(PoolTest, OffsetsAndSizesHaveSixtyFourBits) {
  Pool pool = make(max_bytes);
  const PoolBlock low = must(pool.allocate(max_bytes / 2 - 1, 1));
  const PoolBlock high = must(pool.allocate(max_bytes / 2, max_bytes / 2));
  EXPECT_EQ(high.region.offset, max_bytes / 2);
  must(pool.free(low));
  must(pool.free(high));
  EXPECT_EQ(must(pool.allocate(max_bytes, max_bytes)).region.offset, 0);
}

TEST_F(PoolTest, AddressesAreAlignedEvenBeyondTheChunksOwnAlignment) {
  Pool pool = must(Pool::create(host_backend()->open(0).value(), {.chunk_bytes = 64 * kib}));
  for (Bytes alignment = 1; alignment <= 4096 * kib; alignment *= 2) {
    const Region region = must(pool.allocate(3, alignment)).region;
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(region.address()) % alignment, 0U) << alignment;
    std::memset(region.address(), 1, 3);
  }
}

TEST_F(PoolTest, EmptyBlocksHaveAddressesOfTheirOwn) {
  Pool pool = make(kib);
  const PoolBlock first = must(pool.allocate(0, 1));
  EXPECT_EQ(first.region.bytes, 0);
  EXPECT_NE(first.region, must(pool.allocate(0, 1)).region);
  EXPECT_TRUE(succeeds(pool.free(first)));
}

TEST_F(PoolTest, DoubleStaleAndForeignFreesAreErrorsThatHarmNothing) {
  Pool pool = make(kib);
  Pool other = make(kib);
  const PoolBlock stale = must(pool.allocate(kib, 1));
  EXPECT_TRUE(fails_with(pool.free(must(other.allocate(kib, 1))), {"not from", "paper:2"}));
  EXPECT_TRUE(fails_with(pool.free(PoolBlock{}), {"not from"}));
  must(pool.free(stale));
  EXPECT_EQ(pool.free(stale).error().code, ErrorCode::not_found);

  const PoolBlock live = must(pool.allocate(kib, 1));
  ASSERT_EQ(live.region, stale.region);
  EXPECT_TRUE(fails_with(pool.free(stale), {"already been freed"}));
  EXPECT_TRUE(fails_with(pool.use_on(stale, a), {"already been freed"}));
  EXPECT_FALSE(overlap(must(pool.allocate(kib, 1)).region, live.region));
  EXPECT_TRUE(succeeds(pool.free(live)));
}

TEST_F(PoolTest, TheLimitCanBeReachedToTheByteAndItsErrorGivesTheFacts) {
  Pool pool = make(4 * kib, 5000);
  must(pool.allocate(4 * kib, 256));
  EXPECT_TRUE(fails_with(pool.allocate(905, 256), {"905 bytes", "limit of 5,000", "paper:2"}));
  must(pool.allocate(904, 256));
  EXPECT_EQ(pool.allocate(1, 1).error().code, ErrorCode::out_of_memory);
}

TEST_F(PoolTest, AFullDeviceGetsIdleChunksBackAndIsThenAskedForNoMoreThanIsNeeded) {
  device = std::make_shared<PaperDevice>(3000);
  Pool pool = make(2 * kib);
  must(pool.free(must(pool.allocate(1, 1))));
  must(pool.allocate(2990, 1));
  must(pool.allocate(10, 1));
  EXPECT_TRUE(fails_with(pool.allocate(7, 1), {"7 bytes", "no limit", "paper:2", "it is full"}));
}

TEST_F(PoolTest, AFullPoolFindsTheOneHoleThatFitsAmongManyThatNearlyDo) {
  Pool pool = make(max_bytes, 40 * 10'001 + 1);
  std::vector<PoolBlock> holes;
  for (int i = 0; i < 40; ++i) {
    holes.push_back(must(pool.allocate(i == 0 ? 10'001 : 10'000, 1)));
    must(pool.allocate(1, 1));
  }
  for (const PoolBlock& hole : holes) must(pool.free(hole));
  EXPECT_EQ(must(pool.allocate(10'001, 1)).region, holes.front().region);
}

TEST_F(PoolTest, TrimmingKeepsWhatIsLiveOrPendingAndWhatItIsAskedToKeep) {
  Pool pool = make(kib);
  must(pool.allocate(1000, 256));
  const std::array blocks = {must(pool.allocate(kib, 1, a)), must(pool.allocate(kib, 1)),
                             must(pool.allocate(kib, 1))};
  for (const PoolBlock& block : blocks) must(pool.free(block));
  must(pool.trim(3 * kib));
  EXPECT_EQ(device->live(), 3);
  must(pool.trim());
  const PoolStatistics now = pool.statistics();
  EXPECT_EQ(now.live_bytes, 1000);
  EXPECT_EQ(now.pending_bytes, kib);
  EXPECT_EQ(now.reserved_bytes, 2 * kib);
  EXPECT_EQ(now.peak_live_bytes, 1000 + 3 * kib);
  EXPECT_EQ(now.peak_reserved_bytes, 4 * kib);
  EXPECT_EQ(now.allocations, 4U);
  EXPECT_EQ(now.device_allocations, 4U);
  a->progress->finish();
  must(pool.trim());
  EXPECT_EQ(device->live(), 1);
}

TEST_F(PoolTest, AWarmPoolAllocatesNoBookkeepingWithoutAStream) {
  Pool pool = make(64 * kib);
  must(pool.free(must(pool.allocate(1, 1))));
  const std::size_t before = allocations_so_far();
  for (Bytes bytes = 0; bytes < kib; ++bytes) must(pool.free(must(pool.allocate(bytes, 64))));
  EXPECT_EQ(allocations_so_far(), before);
}

TEST_F(PoolTest, StreamsWithOneNativeHandleAreStillTwoStreams) {
  ASSERT_EQ(a->native_handle(), b->native_handle());
  Pool pool = make(kib);
  const PoolBlock block = must(pool.allocate(kib, 1, a));
  must(pool.free(block));
  EXPECT_FALSE(overlap(must(pool.allocate(kib, 1, b)).region, block.region));
}

TEST_F(PoolTest, ANewStreamAtADestroyedOnesAddressInheritsNothing) {
  alignas(ScriptedStream) std::array<std::byte, sizeof(ScriptedStream)> place{};
  const auto create = [&] {
    return std::shared_ptr<Stream>(new (place.data()) ScriptedStream,
                                   [](Stream* stream) { stream->~Stream(); });
  };
  Pool pool = make(kib);
  const PoolBlock block = must(pool.allocate(kib, 1, create()));
  must(pool.free(block));
  EXPECT_FALSE(overlap(must(pool.allocate(kib, 1, create())).region, block.region));
}

TEST_F(PoolTest, MergedBlocksWaitForTheLaterOfTheirPoints) {
  Pool pool = make(2 * kib);
  const PoolBlock early = must(pool.allocate(kib, 1, a));
  const PoolBlock late = must(pool.allocate(kib, 1, a));
  must(pool.free(early));
  must(pool.free(late));
  a->progress->passed = 1;
  EXPECT_FALSE(overlap(must(pool.allocate(2 * kib, 1, b)).region, late.region));
  EXPECT_EQ(must(pool.allocate(2 * kib, 1, a)).region.handle, late.region.handle);
}

TEST_F(PoolTest, AFullPoolJoinsAStreamsOwnBlockToIdleBytesWithoutWaiting) {
  Pool pool = make(4 * kib, 4 * kib);
  must(pool.free(must(pool.allocate(kib, 1, a))));
  const PoolBlock joined = must(pool.allocate(4 * kib, 1, a));
  must(pool.use_on(joined, b));
  ASSERT_NE(b->awaited, nullptr);
  EXPECT_EQ(b->awaited->index, 1U);
}

TEST_F(PoolTest, AFreeThatCannotBeRecordedLeavesTheBlockLive) {
  Pool pool = make(kib);
  const PoolBlock block = must(pool.allocate(kib, 1, a));
  must(pool.use_on(block, b));
  b->progress->refuses_to_record = true;
  EXPECT_TRUE(fails_with(pool.free(block), {"no more events"}));
  a->progress->finish();
  EXPECT_EQ(pool.statistics().live_bytes, kib);
  b->progress->refuses_to_record = false;
  EXPECT_TRUE(succeeds(pool.free(block)));
}

TEST_F(PoolTest, AFailedStreamsMemoryIsNeverReusedOrGivenBack) {
  Pool pool = make(kib, 2 * kib);
  must(pool.free(must(pool.allocate(kib, 1, a))));
  a->progress->broken = true;
  EXPECT_TRUE(succeeds(pool.allocate(kib, 1, b)));
  EXPECT_TRUE(fails_with(pool.allocate(kib, 1, b), {"fell off"}));
  EXPECT_TRUE(fails_with(pool.trim(), {"fell off"}));
  device->may_leak = 2;
}

TEST_F(PoolTest, ATensorOutlivesItsPoolAndItsViewsCanBeUsedOnOtherStreams) {
  const std::array<std::int64_t, 2> shape = {16, 16};
  const std::array<std::int64_t, 1> row = {16};
  const DType float32 = must(parse_dtype("float32"));
  std::optional<Tensor> survivor;
  {
    Pool pool = make(4 * kib);
    survivor = must(pool.allocate_tensor(float32, shape));
    std::optional<Tensor> tensor = must(pool.allocate_tensor(float32, shape));
    EXPECT_TRUE(fails_with(make(kib).use_on(*tensor, a), {"not from"}));
    must(pool.use_on(must(tensor->reinterpret(float32, row, 64)), a));
    tensor.reset();
    EXPECT_EQ(pool.statistics().pending_bytes, kib);
    EXPECT_EQ(pool.statistics().live_bytes, kib);
  }
  EXPECT_EQ(survivor->shape()[1], 16);
  EXPECT_EQ(device->live(), 1);
  survivor.reset();
  EXPECT_EQ(device->live(), 0);
}

/// Repeats a call that fails, which it may do only for want of memory, and only once.
template <class Call>
auto retried(const Call& call) {
  auto first = call();
  if (first) return must(std::move(first));
  EXPECT_EQ(first.error().code, ErrorCode::out_of_memory);
  return must(call());
}

/// Every kind of call, with enough blocks that each table grows. It ends with nothing reserved.
void exercise(const std::shared_ptr<FakeDevice>& device, const std::shared_ptr<ScriptedStream>& a,
              const std::shared_ptr<ScriptedStream>& b) {
  Pool pool = retried([&] { return Pool::create(device, {.chunk_bytes = 4 * kib}); });
  std::array<PoolBlock, 48> blocks;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = retried([&] { return pool.allocate(700, 64, i % 2 == 0 ? a : nullptr); });
    if (i % 3 == 0) retried([&] { return pool.use_on(blocks[i], b); });
  }
  const std::array<std::int64_t, 1> shape = {5000};
  retried([&] { return pool.allocate_tensor(DType{}, shape, b); });
  for (const PoolBlock& block : blocks) retried([&] { return pool.free(block); });
  retried([&] { return pool.trim(); });
  a->progress->finish();
  b->progress->finish();
  retried([&] { return pool.trim(); });
  EXPECT_EQ(pool.statistics().live_bytes, 0);
  EXPECT_EQ(device->live(), 0U);
  retried([&] { return pool.allocate(1, 1, a); });  // For the destructor to wait for.
}

TEST_F(PoolTest, EachDeviceAllocationCanFailWithoutALeakAndBeRetried) {
  std::size_t index = 0;
  for (bool happened = true; happened; ++index) {
    const auto fake = std::make_shared<FakeDevice>(Device{"fake"});
    fake->fail_allocation(index);
    exercise(fake, a, b);
    EXPECT_EQ(fake->live(), 0U);
    happened = fake->calls() > index;
  }
  EXPECT_GT(index, 10U);
}

#if defined(__cpp_exceptions)
TEST_F(PoolTest, EachBookkeepingAllocationCanFailWithoutALeakAndBeRetried) {
  const auto fake = std::make_shared<FakeDevice>(Device{"fake"});
  std::size_t index = 0;
  for (bool happened = true; happened; ++index) {
    const std::ptrdiff_t before = live_allocations();
    {
      const FailingAllocation failing(index);
      exercise(fake, a, b);
      happened = failing.happened();
    }
    ASSERT_EQ(live_allocations(), before) << index;
    ASSERT_EQ(fake->live(), 0U) << index;
  }
  EXPECT_GT(index, 100U);
}
#endif

}  // namespace
}  // namespace arenaplan::test
