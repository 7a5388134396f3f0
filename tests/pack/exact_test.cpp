#include <gtest/gtest.h>

#include "arenaplan/pack/pack.h"
#include "generators.h"
#include "oracle.h"
#include "pack/bound.h"
#include "pack/first_fit.h"
#include "pack/heights.h"
#include "pack/pairs/search.h"
#include "pack/tidy.h"
#include "pack/tighten.h"
#include "pack/valleys/search.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

using packing::Answer;
using packing::Clashes;
using packing::Deadline;
using packing::Layout;

constexpr packing::Work ample_work = 2'000'000'000;

/// `--gtest_repeat=N --gtest_shuffle` makes each repeat try other problems.
int first_seed() {
  const bool varies = GTEST_FLAG_GET(shuffle);
  return varies ? 10'000 * ::testing::UnitTest::GetInstance()->random_seed() : 0;
}

Answer ask_pairs(const Problem& problem, Bytes capacity, std::uint64_t seed,
                 packing::Work work = ample_work) {
  const Clashes clashes = *Clashes::find(problem, 100'000);
  const std::vector<BufferId> order = order_buffers(problem, packing::FitOrder::latest);
  const Layout guide = seed % 3 == 0 ? Layout{} : first_fit(problem, clashes, order);
  Deadline never;
  return search_pairs(problem, clashes, guide, {capacity, work, seed}, never);
}

Answer ask_valleys(const Problem& problem, Bytes capacity, std::uint64_t seed) {
  Deadline never;
  return search_valleys(*packing::Puzzle::pose(problem), {capacity, ample_work, seed}, never);
}

::testing::AssertionResult fits(const Problem& problem, const Answer& answer, Bytes capacity) {
  if (answer.impossible || answer.layout.bytes > capacity) {
    return ::testing::AssertionFailure() << "no layout within " << capacity;
  }
  return is_valid(problem, {answer.layout.offsets, answer.layout.bytes});
}

Bytes load_bound(const Problem& problem) {
  Deadline never;
  return packing::find_lower_bound(problem, never);
}

Bytes least_height(const Problem& problem) {
  Bytes height = 0;
  for (const Buffer& buffer : problem.buffers) {
    height = std::max(height, buffer.pinned_offset.value_or(0) + buffer.size);
  }
  while (!can_fit(problem, height)) ++height;
  return height;
}

/// One stream, and often alignments and pins.
Problem crowd(int seed, int count, Bytes height) {
  Dice dice(seed);
  Problem problem = random_crowd(dice, count, height);
  if (!dice.one_in(4)) add_alignments(dice, problem);
  if (dice.one_in(2)) add_pins(dice, problem, height * 2 / 3);
  return packing::tidy(problem).problem;
}

Problem small_problem(int seed) { return random_problem(seed, 3 + seed % 4, 4); }

TEST(ExactSearch, BothAgreeWithBruteForceOnCrowdsWithPinsAndAlignments) {
  constexpr int seeds = 1000;
  int above_bound = 0;
  for (int seed = first_seed(); seed < first_seed() + seeds; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = crowd(seed, 4 + seed % 4, 5 + seed % 3);
    const Bytes least = least_height(problem);
    above_bound += least > load_bound(problem) ? 1 : 0;
    ASSERT_TRUE(fits(problem, ask_valleys(problem, least, seed), least));
    ASSERT_TRUE(ask_valleys(problem, least - 1, seed).impossible);
    ASSERT_TRUE(fits(problem, ask_pairs(problem, least, seed), least));
    ASSERT_TRUE(ask_pairs(problem, least - 1, seed).impossible);
  }
  EXPECT_GT(above_bound, seeds / 4);
}

TEST(ExactSearch, PairsAgreeWithBruteForceWithGapsPermitsAndStreams) {
  constexpr int seeds = 1000;
  int above_bound = 0;
  for (int seed = first_seed(); seed < first_seed() + seeds; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = packing::tidy(small_problem(seed)).problem;
    if (problem.buffers.empty()) continue;
    const Bytes least = least_height(problem);
    above_bound += least > load_bound(problem) ? 1 : 0;
    ASSERT_TRUE(fits(problem, ask_pairs(problem, least, seed), least));
    ASSERT_TRUE(ask_pairs(problem, least - 1, seed).impossible);
  }
  EXPECT_GT(above_bound, seeds / 5);
}

TEST(ExactSearch, ValleysFindOnlyValidLayoutsAndProveNothingWithGapsOrPermits) {
  int found = 0;
  for (int seed = first_seed(); seed < first_seed() + 1000; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = packing::tidy(random_problem(seed, 7, 6)).problem;
    if (problem.streams > 1 || (problem.gaps.empty() && problem.permits.empty())) continue;
    const Bytes capacity = load_bound(problem) + seed % 8;
    const Answer answer = ask_valleys(problem, capacity, seed);
    ASSERT_FALSE(answer.impossible);
    if (!answer.layout.exists()) continue;
    ASSERT_TRUE(fits(problem, answer, capacity));
    ++found;
  }
  EXPECT_GT(found, 50);
}

TEST(ExactSearch, BothAgreeWithEachOtherOnLargerCrowds) {
  constexpr int seeds = 200;
  int above_bound = 0;
  for (int seed = first_seed(); seed < first_seed() + seeds; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = crowd(seed, 10 + seed % 10, seed % 2 == 0 ? 10 : 40);
    Bytes least = load_bound(problem);
    Answer answer = ask_pairs(problem, least, seed);
    above_bound += answer.impossible ? 1 : 0;
    while (answer.impossible) answer = ask_pairs(problem, ++least, seed);
    ASSERT_TRUE(fits(problem, answer, least));
    ASSERT_TRUE(fits(problem, ask_valleys(problem, least, seed), least));
    ASSERT_TRUE(ask_valleys(problem, least - 1, seed).impossible);
  }
  EXPECT_GT(above_bound, seeds / 4);
}

// Far more failures than it takes to make the search restart and forget clauses.
TEST(ExactSearch, PairsProveThatEightBuffersLiveTogetherNeedTheSumOfTheirSizes) {
  Problem problem;
  for (Bytes size = 17; size >= 10; --size) problem.add(0, 1, {size});
  EXPECT_TRUE(ask_pairs(problem, 107, 1).impossible);
  EXPECT_TRUE(fits(problem, ask_pairs(problem, 108, 1), 108));
}

TEST(ExactSearch, PairsGiveUpWithNoClaimWhenTheWorkOrTheTimeRunsOut) {
  Problem problem;
  for (Bytes size = 39; size >= 20; --size) problem.add(0, 1, {size});
  const Answer tired = ask_pairs(problem, 589, 1, 1'000'000);
  EXPECT_FALSE(tired.impossible || tired.layout.exists());
  EXPECT_LT(tired.work, 1'100'000);

  int polls = 0;
  const Effort effort{.should_stop = [&] { return ++polls > 3; }};
  Deadline deadline(effort);
  const Answer stopped =
      search_pairs(problem, *Clashes::find(problem, 1000), {}, {589, ample_work, 1}, deadline);
  EXPECT_FALSE(stopped.impossible || stopped.layout.exists());
  EXPECT_LT(stopped.work, 1'000'000);
}

// Three buffers must all overlap, at distances that miss one another by a byte or by an alignment.
TEST(ExactSearch, PairsDoNotCrawlRoundACircleOfPermitsBetweenHugeBuffers) {
  constexpr Bytes huge = Bytes{1} << 57;
  Problem off_by_one;
  for (int i = 0; i < 3; ++i) off_by_one.add(i, 3, {huge});
  Problem misaligned = off_by_one;
  off_by_one.permits = {{0, 1, 1}, {0, 2, 3}, {1, 2, 1}};
  misaligned.permits = {{0, 1, 1}, {0, 2, 2}, {1, 2, 1}};
  misaligned.buffers[0].alignment = misaligned.buffers[1].alignment = 2;
  Problem rounded = misaligned;
  rounded.buffers[1].alignment = 1;
  rounded.buffers[2].alignment = 2;
  rounded.permits = {{0, 1, 1}, {0, 2, 0, true}, {1, 2, 0}};

  for (const Problem& problem : {off_by_one, misaligned, rounded}) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      EXPECT_TRUE(ask_pairs(problem, huge * 3 / 2, seed, 100'000).impossible);
    }
  }
}

TEST(Heights, NeverSkipTheOptimum) {
  int coarse = 0;
  for (int seed = first_seed(); seed < first_seed() + 500; ++seed) {
    SCOPED_TRACE(seed);
    Problem problem = packing::tidy(random_problem(seed, 2 + seed % 3, 3)).problem;
    if (problem.buffers.empty()) continue;
    // Most numbers get a common factor, which one that is left out must spoil.
    Dice dice(seed);
    const Bytes factor = dice.between(2, 3);
    const bool has_pins = packing::has_pins(problem);  // They must stay clear of one another.
    for (Buffer& buffer : problem.buffers) {
      buffer.size = buffer.size * factor - (problem.gaps.empty() && dice.one_in(8) ? 1 : 0);
      if (buffer.pinned_offset) *buffer.pinned_offset *= factor;
      if (!dice.one_in(4)) buffer.alignment *= factor;
    }
    const auto scale = [&](Bytes& bytes) { bytes *= !has_pins && dice.one_in(4) ? 1 : factor; };
    for (Gap& gap : problem.gaps) {
      scale(gap.first_byte);
      gap.end_byte *= factor;
    }
    for (Permit& permit : problem.permits) scale(permit.shift);

    const Bytes least = least_height(problem);
    const packing::Heights heights(problem);
    ASSERT_EQ(heights.at_least(least), least);
    ASSERT_EQ(heights.at_most(least), least);
    coarse += heights.at_least(least + 1) > least + 1 ? 1 : 0;
  }
  EXPECT_GT(coarse, 100);
}

TEST(Tighten, SmallProblemsWithEveryFeatureEndAtTheProvedOptimum) {
  for (int seed = first_seed(); seed < first_seed() + 1000; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = small_problem(seed);
    const Packing packing = must(pack(problem, {.effort = {.threads = 1}}));
    ASSERT_TRUE(is_valid(problem, packing));
    ASSERT_EQ(packing.lower_bound, packing.bytes);
    ASSERT_FALSE(can_fit(problem, packing.bytes - 1));
  }
}

TEST(Tighten, SmallProblemsOfHugeBuffersEndAtAProvedOptimum) {
  for (int seed = first_seed(); seed < first_seed() + 300; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = random_problem(seed, 3 + seed % 4, Bytes{1} << 55);
    const Packing packing = must(pack(problem, {.effort = {.threads = 1}}));
    ASSERT_TRUE(is_valid(problem, packing));
    ASSERT_EQ(packing.lower_bound, packing.bytes);
  }
}

TEST(Tighten, LongChainsOfShiftedPermitsEndAtAProvedOptimum) {
  int above_bound = 0;
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Problem problem;
    for (Time step = 0; step < 50 + 20 * seed; ++step) {
      const Time skip = dice.one_in(5) ? dice.between(1, 4) : 0;
      problem.add(step, step + 2 + skip, {16 * dice.between(600, 1000), 16});
    }
    add_shifted_permits(dice, problem);
    const Packing packing = must(pack(problem));
    ASSERT_TRUE(is_valid(problem, packing));
    ASSERT_EQ(packing.lower_bound, packing.bytes);
    above_bound += packing.bytes > load_bound(packing::tidy(problem).problem) ? 1 : 0;
  }
  EXPECT_GE(above_bound, 4);
}

TEST(Tighten, TheNumberOfThreadsChangesNoOffset) {
  int lowered = 0;
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = packing::tidy(random_problem(seed, 16, 1000)).problem;
    const Layout start = first_fit(problem, *Clashes::find(problem, 1000),
                                   order_buffers(problem, packing::FitOrder::latest));
    const auto tightened = [&](unsigned threads) {
      const Effort effort{.threads = threads};
      Deadline deadline(effort);
      packing::Bracket bracket{start, load_bound(problem)};
      tighten(problem, bracket, 0, deadline);
      return bracket;
    };
    const packing::Bracket alone = tightened(1);
    const packing::Bracket together = tightened(2);
    ASSERT_EQ(alone.layout.offsets, together.layout.offsets);
    ASSERT_EQ(alone.bound, together.bound);
    lowered += alone.layout.bytes < start.bytes ? 1 : 0;
  }
  EXPECT_GE(lowered, 10);
}

TEST(Tighten, NothingIsProvedWhenPinsCollide) {
  Problem problem;
  problem.add(0, 1, {4, 1, 2});
  problem.add(0, 1, {4, 1, 3});
  problem.add(0, 1, {3});
  problem.add(0, 1, {3});
  packing::Bracket bracket{packing::measure(problem, {2, 3, 20, 30}), 7};
  Deadline never;
  tighten(problem, bracket, 0, never);
  EXPECT_EQ(bracket.bound, 7);
}

}  // namespace
}  // namespace arenaplan::test
