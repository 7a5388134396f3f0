#include <gtest/gtest.h>

#include "arenaplan/pack/pack.h"
#include "generators.h"
#include "oracle.h"
#include "pack/grouping.h"
#include "pack/skyline.h"
#include "pack/tidy.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

TEST(PackProperties, LargerProblemsWithEveryFeatureArePackedValidly) {
  for (int seed = 0; seed < 40; ++seed) {
    const Problem problem = random_problem(seed, 10 + 2 * seed, 50);
    const Packing packing = must(pack(problem));
    ASSERT_TRUE(is_valid(problem, packing)) << "seed " << seed;
    ASSERT_LE(packing.lower_bound, packing.bytes) << "seed " << seed;
  }
}

// On small problems other methods usually win, and would hide a fault in those for large ones.
TEST(PackProperties, EverySkylineOfEveryGroupingIsValid) {
  using namespace packing;
  Deadline never;
  for (int seed = 0; seed < 400; ++seed) {
    const Problem problem =
        tidy(random_problem(seed, 8 + seed % 60, seed % 2 == 0 ? 3 : 30)).problem;
    const SkylineRule rule{priorities[seed / 2 % priorities.size()],
                           static_cast<LaneOrder>(seed / 12 % 2)};
    const auto skyline = [&](const Problem& of) {
      return pack_skyline(of, Lanes(of), rule, unbounded, never);
    };
    std::vector<Layout> layouts{skyline(problem)};
    for (const std::optional<Grouping>& grouping :
         {fuse(problem, never), join_chains(problem, Chains::exact),
          join_chains(problem, Chains::loose)}) {
      if (grouping) layouts.push_back(grouping->expand(problem, skyline(grouping->boxes)));
    }
    for (const Layout& layout : layouts) {
      ASSERT_TRUE(is_valid(problem, {layout.offsets, layout.bytes})) << "seed " << seed;
    }
  }
}

TEST(PackProperties, ClocksTooTangledForAnyLaneArePackedValidly) {
  packing::Deadline never;
  for (int seed = 0; seed < 5; ++seed) {
    Dice dice(seed);
    const Problem problem = packing::tidy(random_clocks(dice, 300, 5, 60, 50)).problem;
    const packing::Lanes lanes(problem);
    int homeless = 0;
    for (BufferId id = 0; id < problem.buffers.size(); ++id) homeless += lanes.begins_early(id);
    ASSERT_GT(homeless, 0);
    const packing::Layout layout = pack_skyline(problem, lanes, {}, packing::unbounded, never);
    EXPECT_TRUE(is_valid(problem, {layout.offsets, layout.bytes})) << "seed " << seed;
  }
}

TEST(PackProperties, WithSeveralStreamsTheBoundIsTheHeaviestSetOfUnorderedBuffers) {
  for (int seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const std::size_t streams = 2 + seed % 3;
    const Problem problem = seed % 2 == 0 ? random_ops(dice, 16, streams, 2, 2, 100)
                                          : random_clocks(dice, 10, streams, 8, 100);
    ASSERT_EQ(must(pack(problem, {.capacity = max_bytes})).lower_bound, heaviest_clique(problem))
        << "seed " << seed;
  }
}

TEST(PackProperties, PermitsNeverMakeTheResultLarger) {
  for (int seed = 0; seed < 15; ++seed) {
    Dice dice(seed);
    Problem problem = random_intervals(dice, 30, 30, 6, 40);
    add_permits(dice, problem);
    const Bytes with_permits = must(pack(problem)).bytes;
    problem.permits.clear();
    EXPECT_LE(with_permits, must(pack(problem)).bytes) << "seed " << seed;
  }
}

TEST(PackProperties, TheOrderOfRowsAndTheNumberOfThreadsChangeNothing) {
  for (int seed = 0; seed < 15; ++seed) {
    const Problem problem = random_problem(seed, 40, 1000);
    const Packing packing = must(pack(problem, {.effort = {.threads = 1}}));
    Dice dice(seed);
    const Packing other = must(pack(shuffled(dice, problem), {.effort = {.threads = 4}}));
    EXPECT_EQ(other.bytes, packing.bytes) << "seed " << seed;
    EXPECT_EQ(other.lower_bound, packing.lower_bound) << "seed " << seed;
  }
}

TEST(PackProperties, NetworksNearlyAlwaysReachTheBoundAndNeverLoseToGreedyBySize) {
  constexpr int seeds = 100;
  int at_bound = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Dice dice(seed);
    const Problem problem = random_network(dice, 5 + seed % 40, seed % 2 == 0);
    const Packing packing = must(pack(problem));
    ASSERT_TRUE(is_valid(problem, packing)) << "seed " << seed;
    ASSERT_LE(packing.bytes, greedy_by_size(problem)) << "seed " << seed;
    if (packing.bytes == packing.lower_bound) ++at_bound;
  }
  EXPECT_GE(at_bound, seeds * 95 / 100);
}

}  // namespace
}  // namespace arenaplan::test
