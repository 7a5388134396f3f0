#include <gtest/gtest.h>

#include "arenaplan/pack/pack.h"
#include "generators.h"
#include "oracle.h"
#include "pack/lanes.h"
#include "pack/streams/conflicts.h"
#include "pack/streams/front.h"
#include "pack/streams/learner.h"
#include "pack/streams/search.h"
#include "pack/streams/stacked.h"
#include "pack/streams/windows.h"
#include "pack/tidy.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

using packing::Conflicts;
using packing::Deadline;
using packing::Layout;
using packing::unbounded;

/// A tidy problem with several streams, and by the seed's bits, each other feature.
Problem problem_on_streams(int seed, int count) {
  Dice dice(seed);
  const auto streams = static_cast<std::size_t>(dice.between(2, 6));
  Problem problem = (seed & 1) != 0 ? random_clocks(dice, count, streams, 40, 50)
                                    : random_ops(dice, count, streams, 4, 3, 50);
  if ((seed & 2) != 0) problem = reversed_in_time(problem);
  if ((seed & 4) != 0) add_alignments(dice, problem);
  if ((seed & 8) != 0) add_permits(dice, problem);
  Bytes above_pins = 0;
  for (Buffer& buffer : problem.buffers) {
    if ((seed & 16) == 0 || !dice.one_in(count / 4)) continue;
    buffer.pinned_offset = align_up(above_pins + dice.between(0, 60), buffer.alignment);
    above_pins = *buffer.pinned_offset + buffer.size;
  }
  return packing::tidy(problem).problem;
}

Layout without_sharing(const Problem& problem) {
  Bytes end = 0;
  for (const Buffer& buffer : problem.buffers) {
    end = std::max(end, buffer.pinned_offset.value_or(0) + buffer.size);
  }
  std::vector<Bytes> offsets;
  for (const Buffer& buffer : problem.buffers) {
    offsets.push_back(buffer.pinned_offset.value_or(align_up(end, buffer.alignment)));
    end = std::max(end, offsets.back() + buffer.size);
  }
  return packing::measure(problem, std::move(offsets));
}

Conflicts conflicts_of(const Problem& problem) {
  Deadline never;
  return Conflicts::find(problem, unbounded, never).value_or(Conflicts{});
}

::testing::AssertionResult holds(const Problem& problem, const Layout& layout) {
  return is_valid(problem, {layout.offsets, layout.bytes});
}

/// Streams that never meet, on each of which two buffers are born at the start and one after them.
Problem streams_apart(std::size_t streams) {
  Problem problem{.streams = streams};
  for (std::size_t stream = 0; stream < streams; ++stream) {
    const auto add = [&](Time from, Time until, Bytes size) {
      std::vector<Time> lower(streams);
      std::vector<Time> upper(streams);
      lower[stream] = from;
      upper[stream] = until;
      packing::append(problem, {size}, lower, upper);
    };
    add(0, 1, 10);
    add(0, 2, 20);
    add(2, 3, 25);
  }
  return problem;
}

TEST(Streams, RivalsAreExactlyTheBuffersThatAreNotOrdered) {
  for (int seed = 0; seed < 16; ++seed) {
    const Problem problem = problem_on_streams(seed % 4 + 32 * seed, 150);
    const Conflicts conflicts = conflicts_of(problem);
    for (BufferId id = 0; id < problem.buffers.size(); ++id) {
      std::vector<BufferId> expected;
      for (BufferId other = 0; other < problem.buffers.size(); ++other) {
        if (other != id && in_conflict(problem, id, other)) expected.push_back(other);
      }
      std::vector<BufferId> found;
      conflicts.for_each_rival(id, [&](BufferId rival) { found.push_back(rival); });
      ASSERT_EQ(found, expected) << "seed " << seed;
    }
  }
}

// Within pack() only the lowest layout is seen, which would hide a fault in the other methods.
TEST(Streams, EveryMethodIsValidWithPinsAlignmentsAndPermits) {
  Deadline never;
  for (int seed = 0; seed < 96; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = problem_on_streams(seed, 8 + seed);
    const Layout learned =
        learn_layout(problem, conflicts_of(problem), {1, 200'000, 1}, never).layout;
    ASSERT_TRUE(holds(problem, packing::measure(problem, learned.offsets)));

    const Layout front = packing::raise_front(problem, unbounded, never);
    ASSERT_EQ(front.exists(), !packing::has_pins(problem));
    ASSERT_TRUE(!front.exists() || holds(problem, front));

    const Layout stacked = packing::stack_lanes(problem, unbounded, never);
    ASSERT_TRUE(!stacked.exists() || holds(problem, stacked));

    Layout searched = without_sharing(problem);
    packing::search_streams(problem, searched, learned.bytes, never);
    ASSERT_TRUE(holds(problem, searched));
  }
}

TEST(Streams, WindowsLowerALongLayoutAndKeepItValid) {
  Deadline never;
  for (int seed = 0; seed < 32; seed += 4) {
    const Problem problem = problem_on_streams(seed, 1'200);
    const Conflicts conflicts = conflicts_of(problem);
    Layout layout = without_sharing(problem);
    const Bytes before = layout.bytes;
    packing::Dice dice(1);
    lower_by_windows(problem, conflicts, layout, 1, 15'000'000, dice, never);
    ASSERT_TRUE(holds(problem, layout)) << "seed " << seed;
    ASSERT_LT(layout.bytes, before) << "seed " << seed;
  }
}

TEST(Streams, BuffersBornAtOneClockGoToTheLaneOfTheirOwnStream) {
  Deadline never;
  for (const Problem& posed : {streams_apart(4), reversed_in_time(streams_apart(4))}) {
    const Problem problem = packing::tidy(posed).problem;
    EXPECT_EQ(packing::Lanes(problem).count(), 4U);
    EXPECT_EQ(packing::stack_lanes(problem, unbounded, never).bytes, 4 * 30);
  }
}

TEST(Streams, HugeSizesDoNotOverflowHeadStarts) {
  Problem problem = packing::tidy(streams_apart(2)).problem;
  for (Buffer& buffer : problem.buffers) buffer.size *= max_bytes / 128;
  Deadline never;
  const packing::Question question{1, 1'000'000, 1};
  EXPECT_TRUE(holds(problem, learn_layout(problem, conflicts_of(problem), question, never).layout));
}

TEST(Streams, EightStreamsComeWithinThreePerCentOfTheBoundInEitherDirection) {
  Dice dice(1);
  const Problem forwards = random_ops(dice, 600, 8, 12, 2, 1'000);
  for (const Problem& problem : {forwards, reversed_in_time(forwards)}) {
    const Bytes bound = must(pack(problem, {.capacity = max_bytes})).lower_bound;
    const Bytes enough = bound + bound * 3 / 100;
    const Packing packing = must(pack(problem, {.capacity = enough}));
    EXPECT_TRUE(is_valid(problem, packing));
    EXPECT_LE(packing.bytes, enough);
  }
}

TEST(Streams, NeitherRowOrderNorThreadsChangeTheResult) {
  Dice dice(2);
  const Problem problem = problem_on_streams(0, 150);
  const auto search = [](const Problem& posed, unsigned threads) {
    const Problem tidied = packing::tidy(posed).problem;
    const Effort effort{.threads = threads};
    Deadline deadline(effort);
    Layout layout = without_sharing(tidied);
    packing::search_streams(tidied, layout, 1, deadline);
    return layout.offsets;
  };
  EXPECT_EQ(search(problem, 1), search(shuffled(dice, problem), 2));
}

}  // namespace
}  // namespace arenaplan::test
