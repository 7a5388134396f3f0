// The planner against the oracle and the checker.

#include "arenaplan/planner/planner.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "arenaplan/check/check.h"
#include "properties/oracle.h"
#include "properties/random_graph.h"
#include "properties/random_plan.h"
#include "properties/tally.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

Planned plan_with(const Graph& graph, bool keep_order) {
  return must(plan(graph, {.keep_order = keep_order, .effort = {.threads = 1}}));
}

TEST(PlannerProperty, APlanIsSafeUnlessTheGraphItselfIsNot) {
  Tally tally;
  const std::set<std::string> features = all_features();
  for (std::uint32_t seed = 0; seed < seeds(3000); ++seed) {
    Dice dice(seed);
    const Graph graph = random_graph(dice);
    const Plan planned = plan_with(graph, dice.percent(30)).plan;
    const oracle::Outcome outcome = oracle::run(graph, planned);
    const auto [checked, violations] = must(check(graph, planned));
    ASSERT_EQ(checked.has_value(), outcome.safe())
        << "seed " << seed << describe(graph, planned, violations);

    // With nothing shared but pins, only the graph's own choices can go wrong.
    const oracle::Outcome apart = oracle::run(graph, plan_apart(graph));
    if (apart.safe()) {
      ASSERT_TRUE(outcome.safe()) << "seed " << seed << describe(graph, planned, violations);
      ASSERT_EQ(outcome.readings, apart.readings) << "seed " << seed << describe(graph, planned);
    }

    const std::set<std::string> present = features_of(graph);
    for (const std::string& feature : features) {
      tally.note("safe with " + feature, present.contains(feature) && outcome.safe());
      tally.note("racy with " + feature, present.contains(feature) && outcome.racy);
    }
    const std::vector<OpId>& order = planned.methods[0].order;
    tally.note("reordered",
               !present.contains("streams") && !std::is_sorted(order.begin(), order.end()));
    tally.note("safe by consent", outcome.safe() && outcome.hands_over);
  }
  tally.expect_each_at_least(10);
}

TEST(PlannerProperty, TheCheckerAgreesWithTheOracleOnceAPlanIsPerturbed) {
  Tally tally;
  for (std::uint32_t seed = 0; seed < seeds(2000); ++seed) {
    Dice dice(seed);
    const Graph graph = random_graph(dice);
    Plan planned = plan_with(graph, false).plan;
    perturb(dice, graph, planned);
    const bool is_safe = oracle::run(graph, planned).safe();
    const auto [checked, violations] = must(check(graph, planned));
    ASSERT_EQ(checked.has_value(), is_safe)
        << "seed " << seed << describe(graph, planned, violations);
    tally.note("safe", is_safe);
    tally.note("unsafe", !is_safe);
  }
  tally.expect_each_at_least(200);
}

TEST(PlannerProperty, EachReleaseListsExactlyTheReadersOfItsChain) {
  Tally tally;
  for (std::uint32_t seed = 0; seed < seeds(1000); ++seed) {
    Dice dice(seed);
    const Graph graph = random_graph(dice);
    const Plan planned = plan_with(graph, false).plan;
    for (std::size_t m = 0; m < graph.methods.size(); ++m) {
      ASSERT_TRUE(planned.methods[m].releases.has_value());
      std::vector<Release> releases = *planned.methods[m].releases;
      std::sort(releases.begin(), releases.end(),
                [](const Release& a, const Release& b) { return a.owner < b.owner; });
      for (Release& release : releases) {
        std::sort(release.consumers.begin(), release.consumers.end());
        tally.note("unread", release.consumers.empty());
        tally.note("several readers", release.consumers.size() > 1);
        tally.note("external", graph.methods[m].tensors[release.owner].external);
      }
      ASSERT_TRUE(releases == oracle::releases(graph.methods[m]))
          << "seed " << seed << describe(graph, planned);
    }
  }
  tally.expect_each_at_least(20);
}

TEST(PlannerProperty, ReorderingNeverEnlargesAnArenaAndNoArenaIsBelowItsBound) {
  Tally tally;
  for (std::uint32_t seed = 0; seed < seeds(3000); ++seed) {
    Dice dice(seed);
    const Graph graph = random_graph(dice);
    const Planned kept = plan_with(graph, true);
    const Planned free = plan_with(graph, false);
    // Pins that collide take less room than any safe plan could.
    if (!must(check(graph, kept.plan)).checked) continue;
    ASSERT_EQ(free.plan.arenas.size(), kept.plan.arenas.size());
    for (std::size_t i = 0; i < kept.plan.arenas.size(); ++i) {
      const Bytes bytes = free.plan.arenas[i].bytes;
      ASSERT_EQ(free.plan.arenas[i].device, kept.plan.arenas[i].device);
      ASSERT_LE(bytes, kept.plan.arenas[i].bytes) << "seed " << seed << describe(graph, free.plan);
      ASSERT_LE(free.lower_bounds.at(i), bytes) << "seed " << seed << describe(graph, free.plan);
      ASSERT_LE(kept.lower_bounds.at(i), kept.plan.arenas[i].bytes)
          << "seed " << seed << describe(graph, kept.plan);
      tally.note("smaller", bytes < kept.plan.arenas[i].bytes);
    }
  }
  tally.expect_each_at_least(10);
}

}  // namespace
}  // namespace arenaplan::test
