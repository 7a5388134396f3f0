#include <sys/mman.h>
#include <unistd.h>

#include <optional>
#include <random>

#include "runtime/replay/engine.h"
#include "support/allocation_faults.h"

namespace arenaplan::test {
namespace {

bool is_resident(void* address) {
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(address) % getpagesize();
  unsigned char state = 0;
  return mincore(static_cast<char*>(address) - into_page, 1, &state) == 0 && (state & 1) != 0;
}

TEST(ReplayMemory, ARecordingRunHoldsAboutItsPeakAndThenGivesItBack) {
  const Replay replay = make_replay();
  for (const Bytes scale : {1, 2}) {
    Bytes most = 0;
    {
      const Replay::Run run(replay);
      Held last;
      for (const Bytes size : {100, 700, 200, 800, 300, 600, 400, 500}) {
        Held next = hold(replay, size * scale * kib);
        most = std::max(most, held_bytes(replay));
        last = std::move(next);
      }
    }
    EXPECT_LE(most, (1100 * scale + 128) * kib);
    EXPECT_EQ(held_bytes(replay), 0);
    run_chain(replay, {1});
  }
}

TEST(ReplayMemory, ASteadyRunTakesNothingFromTheSystemEvenForItsOutput) {
  const Replay replay = make_replay();
  const auto infer = [&](Bytes size) {
    const Replay::Run run(replay);
    void* const inner = replay.allocate(size);
    void* const output = replay.allocate(size);
    Replay::free(inner);
    return output;
  };
  Replay::free(infer(mib));
  void* const first = infer(mib);
  Replay::free(first);

  const Bytes held = held_bytes(replay);
  const std::size_t allocations = allocations_so_far();
  for (Bytes size = 100 * kib; size < mib; size += 9 * kib) {
    void* const output = infer(size);
    EXPECT_EQ(output, first);
    Replay::free(output);
    EXPECT_EQ(held_bytes(replay), held);
  }
  EXPECT_EQ(allocations_so_far(), allocations);
}

TEST(ReplayMemory, OutputsThatAreKeptBlockNothing) {
  const Replay replay = make_replay();
  std::vector<Held> outputs(10);
  for (Held& output : outputs) output = run_chain(replay, {5000, 5000, 5000});
  EXPECT_EQ(replay.statistics().misses, 3U);
}

TEST(ReplayMemory, ABlockThatIsKeptAgainstThePlanHoldsOnlyItsOwnPages) {
  const Replay replay = make_replay();
  Held kept;
  char* large = nullptr;
  const auto infer = [&](bool keep) {
    const Replay::Run run(replay);
    Held small = hold(replay, 1000);
    large = static_cast<char*>(hold(replay, mib)->address());
    if (keep) kept = std::move(small);
  };
  infer(false);
  infer(true);
  EXPECT_FALSE(is_resident(large + mib / 2));
  EXPECT_LT(replay.statistics().arena_bytes, 2000);
  EXPECT_EQ(misses_of(replay, [&] { infer(true); }), 0U);
  EXPECT_EQ(misses_of(replay, [&] { infer(true); }), 0U);
}

TEST(ReplayMemory, ASmallOutputThatIsKeptLetsGoOfALargeOnesPages) {
  const Replay replay = make_replay();
  run_chain(replay, {100, 2 * mib});
  const Held kept = run_chain(replay, {100, 100 * kib});
  for (int run = 0; run < 40; ++run) run_chain(replay, {100, 100});
  EXPECT_LT(replay.statistics().pool_bytes, mib);
}

TEST(ReplayMemory, AnOutputThatTouchesNewPagesFirstGivesBackUnusedOnes) {
  const Replay replay = make_replay();
  Held output;
  for (const Bytes size : {256 * kib, 512 * kib, 1024 * kib, 256 * kib, 512 * kib}) {
    output = run_chain(replay, {size});
  }
  char* const past_its_end = static_cast<char*>(output->address()) + 1000 * kib;
  EXPECT_TRUE(is_resident(past_its_end));
  const Held next = run_chain(replay, {mib});
  EXPECT_FALSE(is_resident(past_its_end));
  EXPECT_LE(replay.statistics().pool_bytes, 2 * mib + 128 * kib);
}

TEST(ReplayMemory, ScratchOfSeveralSizesOutsideARunSettlesIntoItsMappings) {
  const Replay replay = make_replay();
  run_chain(replay, {});
  const Bytes sizes[] = {100 * kib, 300 * kib, 900 * kib};
  for (int round = 0; round < 3; ++round) {
    for (const Bytes size : sizes) hold(replay, size);
  }
  const Bytes held = held_bytes(replay);
  for (const Bytes size : sizes) {
    hold(replay, size);
    EXPECT_EQ(held_bytes(replay), held);
  }
}

TEST(ReplayMemory, TrimGivesThePagesBackAndKeepsThePlans) {
  const Replay replay = make_replay();
  std::vector<void*> addresses;
  const auto infer = [&] {
    addresses = {hold(replay, 100)->address(), hold(replay, mib)->address()};
    const Replay::Run run(replay);
    addresses.push_back(hold(replay, mib)->address());
  };
  infer();
  infer();
  EXPECT_TRUE(std::ranges::all_of(addresses, is_resident));
  replay.trim();
  EXPECT_TRUE(std::ranges::none_of(addresses, is_resident));
  EXPECT_EQ(held_bytes(replay), 0);
  EXPECT_EQ(misses_of(replay, infer), 0U);
}

TEST(ReplayMemory, TheArenaOfARunInProgressIsTrimmedWhenItEnds) {
  const Replay replay = make_replay();
  run_chain(replay, {mib, 1});
  {
    const Replay::Run run(replay);
    const Held live = hold(replay, mib);
    replay.trim();
    EXPECT_GE(replay.statistics().arena_bytes, mib);
  }
  EXPECT_EQ(replay.statistics().arena_bytes, 0);
}

TEST(ReplayMemory, ItStaysFlatOverAThousandRunsOfRandomLengths) {
  const Replay replay = make_replay();
  std::mt19937 dice(1);
  Held output;
  Bytes early = 0;
  Bytes late = 0;
  for (int run = 0; run < 1000; ++run) {
    const auto length = static_cast<Bytes>(1 + dice() % 256);
    output = run_chain(replay, {512 * length, 4 * length * length, 512 * length, 1024 * length});
    Bytes& most = run < 200 ? early : late;
    most = std::max(most, held_bytes(replay));
  }
  EXPECT_LE(late, early * 9 / 8);
  EXPECT_LE(replay.statistics().plans_made, 12U);
}

TEST(ReplayMemory, BlocksAndRunsOutliveTheReplayAndLeaveNothingBehind) {
  const auto scenario = [] {
    std::optional<Replay> replay = make_replay();
    const Held weights = hold(*replay, mib);
    const Held output = run_chain(*replay, {100, 200});
    Held in_arena;
    const Replay::Run run(*replay);
    in_arena = hold(*replay, 100);
    replay.reset();
  };
  scenario();
  const std::ptrdiff_t before = live_allocations();
  scenario();
  EXPECT_EQ(live_allocations(), before);
}

#if defined(__cpp_exceptions)
TEST(ReplayMemory, AnyFailureOfTheHeapCostsAtMostABlockOrAPlan) {
  const auto use = [](const Replay& replay) {
    for (const Bytes size : {100 * kib, 100 * kib, 200 * kib}) {
      std::optional<Stamped> output;
      const Replay::Run run(replay);
      const Stamped first(replay, size);
      const Stamped second(replay, 100);
      output.emplace(replay, 100);
    }
    if (const auto plans = replay.plans()) (void)replay.load(*plans);
    replay.trim();
  };
  for (std::size_t index = 0;; ++index) {
    std::optional<FailingAllocation> fault(index);
    const auto replay = Replay::create({.planner = pack_once});
    if (replay) use(*replay);
    const bool happened = fault->happened();
    fault.reset();
    if (!happened) break;
    if (!replay) continue;
    use(*replay);
    EXPECT_EQ(misses_of(*replay, [&] { use(*replay); }), 0U) << index;
    EXPECT_EQ(held_bytes(*replay), 0) << index;
  }
}
#endif

}  // namespace
}  // namespace arenaplan::test
