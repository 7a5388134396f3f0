// Real streams, held back so that an unsafe reuse overwrites data every time.

#include <chrono>
#include <future>
#include <random>
#include <thread>
#include <vector>

#include "arenaplan/memory/backends.h"
#include "pool_fixtures.h"

namespace arenaplan::test {
namespace {

using Content = std::vector<char>;
constexpr Bytes size = 4 * kib;

/// Only a wrong pool depends on this: it is the time that it is given to show itself.
constexpr std::chrono::milliseconds grace{30};

class HeldStreams : public ::testing::TestWithParam<const char*> {
 protected:
  static void SetUpTestSuite() {
    // Two queues of PoCL overlap only if it has two threads.
    setenv("POCL_MAX_PTHREAD_COUNT", "2", 0);
  }

  /// Fills the block, and queues a read of it on `stream`, which does not start before release().
  void read_later(const PoolBlock& block, Stream& stream) {
    must(device->copy_in(block.region, original.data()));
    hold = must(stream.hold());
    must(stream.copy_out(seen.data(), block.region));
    reader = must(stream.record());
  }

  /// Takes `count` blocks, and overwrites each at once.
  void scribble(const std::shared_ptr<Stream>& stream, Bytes bytes = size, int count = 2) {
    for (int i = 0; i < count; ++i) {
      const Region region = must(pool.allocate(bytes, 256, stream)).region;
      must(stream ? stream->copy_in(region, noise.data()) : device->copy_in(region, noise.data()));
      if (stream) must(stream->synchronize());
    }
  }

  bool read_was_intact() {
    hold.reset();
    must(reader->synchronize());
    return seen == original;
  }

  const Content original = Content(size, 'o');
  const Content noise = Content(2 * size, 'n');
  Content seen = Content(size);
  std::shared_ptr<DeviceAllocator> device =
      must(must(system_devices()).open(must(parse_device(GetParam()))));
  std::shared_ptr<Stream> a = must(device->create_stream());
  std::shared_ptr<Stream> b = must(device->create_stream());
  Pool pool = must(Pool::create(device, {.chunk_bytes = 2 * size}));
  std::shared_ptr<Event> reader;
  std::unique_ptr<Hold> hold;
};

TEST_P(HeldStreams, AUseThatThePoolIsNotToldOfIsOverwrittenSoTheseTestsCanFail) {
  const PoolBlock block = must(pool.allocate(size, 256));
  read_later(block, *a);
  must(pool.free(block));
  scribble(b);
  EXPECT_FALSE(read_was_intact());
}

TEST_P(HeldStreams, ABlockIsReusedAtOnceOnItsOwnStream) {
  const PoolBlock block = must(pool.allocate(size, 256, a));
  read_later(block, *a);
  must(pool.free(block));
  EXPECT_EQ(must(pool.allocate(size, 256, a)).region, block.region);
  must(a->copy_in(block.region, noise.data()));
  EXPECT_TRUE(read_was_intact());
}

// onnxruntime#12913
TEST_P(HeldStreams, TheRestOfASplitBlockStaysWithItsStream) {
  const PoolBlock block = must(pool.allocate(size, 256, a));
  read_later(block, *a);
  must(pool.free(block));
  EXPECT_TRUE(overlap(must(pool.allocate(kib, 256, a)).region, block.region));
  scribble(b, kib, 8);
  EXPECT_TRUE(read_was_intact());
}

// onnxruntime#32342
TEST_P(HeldStreams, ABlockThatBeganWithNoStreamIsNotSafeForEveryStream) {
  const PoolBlock block = must(pool.allocate(size, 256));
  must(pool.use_on(block, a));
  read_later(block, *a);
  must(pool.free(block));
  scribble(b, 2 * size, 1);  // This would fit if it merged with its never-used neighbour.
  scribble(b);
  scribble(nullptr);
  EXPECT_TRUE(read_was_intact());
}

// onnxruntime#4829
TEST_P(HeldStreams, ACopyStreamGetsAComputeStreamsBlockOnlyOnceThatHasPassedIt) {
  const PoolBlock block = must(pool.allocate(size, 256, a));
  read_later(block, *a);
  must(pool.free(block));
  scribble(b, size, 1);
  scribble(b, 2 * size, 1);
  EXPECT_TRUE(read_was_intact());
  must(a->synchronize());
  EXPECT_EQ(must(pool.allocate(size, 256, b)).region, block.region);
}

TEST_P(HeldStreams, ACopyIntoAReusedBlockWaitsForTheComputeStreamsEarlierWork) {
  const PoolBlock block = must(pool.allocate(size, 256, a));
  read_later(block, *a);
  must(pool.free(block));
  const PoolBlock reused = must(pool.allocate(size, 256, a));
  ASSERT_EQ(reused.region, block.region);
  must(pool.use_on(reused, b));
  must(b->copy_in(reused.region, noise.data()));
  std::this_thread::sleep_for(grace);
  EXPECT_TRUE(read_was_intact());
}

// torchrec#4231
TEST_P(HeldStreams, AUseOnASecondStreamKeepsABlockEvenFromItsFirst) {
  const PoolBlock block = must(pool.allocate(size, 256, a));
  must(pool.use_on(block, b));
  read_later(block, *b);
  must(pool.free(block));
  scribble(a);
  scribble(nullptr);
  EXPECT_TRUE(read_was_intact());
}

TEST_P(HeldStreams, AFullPoolWaitsForAPendingBlockAndServesOtherThreadsMeanwhile) {
  pool = must(Pool::create(device, {.limit = size}));
  const PoolBlock block = must(pool.allocate(size, 256, a));
  read_later(block, *a);
  must(pool.free(block));
  EXPECT_TRUE(fails_with(pool.allocate(size + 1, 1, b), {"4,097", "4,096", GetParam()}));
  auto waiter = std::async(std::launch::async, [&] { scribble(b, size, 1); });
  EXPECT_EQ(waiter.wait_for(grace), std::future_status::timeout);
  EXPECT_EQ(pool.statistics().pending_bytes, size);
  EXPECT_TRUE(read_was_intact());
}

TEST_P(HeldStreams, AFullPoolDoesNotWaitForAHeldStreamWhenAnotherMakesRoom) {
  pool = must(Pool::create(device, {.limit = 2 * size}));
  const PoolBlock on_a = must(pool.allocate(size, 256, a));
  const PoolBlock on_b = must(pool.allocate(size, 256, b));
  read_later(on_a, *a);
  auto hold_b = must(b->hold());
  must(pool.free(on_a));
  must(pool.free(on_b));
  auto waiter = std::async(std::launch::async, [&] { return must(pool.allocate(size, 256)); });
  EXPECT_EQ(waiter.wait_for(grace), std::future_status::timeout);
  hold_b.reset();
  EXPECT_EQ(waiter.get().region, on_b.region);
  EXPECT_TRUE(read_was_intact());
}

TEST_P(HeldStreams, DestructionWaitsForPendingAndLiveBlocksAlike) {
  for (const bool freed : {true, false}) {
    pool = must(Pool::create(device));
    const PoolBlock block = must(pool.allocate(size, 256, a));
    read_later(block, *a);
    if (freed) must(pool.free(block));
    auto destroyer = std::async(std::launch::async, [&] { const Pool last = std::move(pool); });
    EXPECT_EQ(destroyer.wait_for(grace), std::future_status::timeout);
    EXPECT_TRUE(read_was_intact());
  }
}

TEST_P(HeldStreams, ThreadsThatShareASmallPoolReadBackWhatTheyWrote) {
  pool = must(Pool::create(device, {.limit = 8 * size, .chunk_bytes = size}));
  const auto work = [&](char mark) {
    const auto stream = must(device->create_stream());
    std::mt19937 random(mark);
    const Content written(size, mark);
    std::vector<Content> read(150);
    for (Content& copy : read) {
      copy.resize(1 + random() % size);
      const PoolBlock block = must(pool.allocate(static_cast<Bytes>(copy.size()), 16, stream));
      if (random() % 4 == 0) must(pool.use_on(block, a));
      must(stream->copy_in(block.region, written.data()));
      must(stream->copy_out(copy.data(), block.region));
      must(pool.free(block));
      if (random() % 16 == 0) must(pool.trim());
    }
    must(stream->synchronize());
    for (const Content& copy : read) EXPECT_TRUE(copy == Content(copy.size(), mark));
  };
  std::vector<std::thread> threads;
  for (const char mark : {'1', '2', '3', '4'}) threads.emplace_back(work, mark);
  for (std::thread& thread : threads) thread.join();
  EXPECT_LE(pool.statistics().peak_reserved_bytes, 8 * size);
}

INSTANTIATE_TEST_SUITE_P(, HeldStreams, ::testing::Values("cpu", "opencl"),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace arenaplan::test
