// The checker of buffer tables against a comparison of every pair, byte by byte and step by step.

#include <gtest/gtest.h>

#include "arenaplan/check/check.h"
#include "properties/dice.h"
#include "properties/tally.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

constexpr Time last_time = 12;

void add_gaps(Dice& dice, Problem& problem, BufferId id) {
  Time now = problem.lowers[id];
  while (dice.percent(35)) {
    Gap gap{.buffer = id, .lower = dice.between(now, problem.uppers[id])};
    gap.upper = now = dice.between(gap.lower, problem.uppers[id]);
    if (dice.percent(50)) {
      gap.first_byte = dice.between(0, problem.buffers[id].size);
      gap.end_byte = dice.between(gap.first_byte, problem.buffers[id].size);
    }
    problem.gaps.push_back(gap);
  }
}

Problem random_problem(Dice& dice) {
  Problem problem{.streams = dice.pick<std::size_t>({1, 1, 2, 3})};
  const BufferId count = 2 + dice.below(5);
  for (BufferId id = 0; id < count; ++id) {
    problem.buffers.push_back({.size = dice.between(0, 4)});
    const Time around = dice.between(0, 6);
    for (std::size_t stream = 0; stream < problem.streams; ++stream) {
      problem.lowers.push_back(around + dice.between(0, 1));
      problem.uppers.push_back(problem.lowers.back() + dice.between(0, 4));
    }
    if (problem.streams == 1) add_gaps(dice, problem, id);
  }
  for (BufferId input = 0; input < count; ++input) {
    for (BufferId output = 0; output < count; ++output) {
      if (input == output || problem.upper(input)[0] != problem.lower(output)[0] + 1) continue;
      while (dice.percent(60)) {
        problem.permits.push_back({input, output, dice.between(-2, 2), dice.percent(60)});
      }
    }
  }
  dice.shuffle(problem.gaps);
  return problem;
}

bool uses(const Problem& problem, BufferId id, Bytes byte, Time time) {
  if (time < problem.lowers[id] || time >= problem.uppers[id]) return false;
  for (const Gap& gap : problem.gaps) {
    if (gap.buffer != id || time < gap.lower || time >= gap.upper) continue;
    return gap.first_byte <= byte && byte < gap.end_byte;
  }
  return true;
}

bool is_over_before(const Problem& problem, BufferId a, BufferId b) {
  for (std::size_t stream = 0; stream < problem.streams; ++stream) {
    if (problem.upper(a)[stream] > problem.lower(b)[stream]) return false;
  }
  return true;
}

bool use_together(const Problem& problem, BufferId a, Bytes a_byte, BufferId b, Bytes b_byte) {
  if (problem.streams > 1) {
    return !is_over_before(problem, a, a) && !is_over_before(problem, b, b) &&
           !is_over_before(problem, a, b) && !is_over_before(problem, b, a);
  }
  for (Time time = 0; time < last_time; ++time) {
    if (uses(problem, a, a_byte, time) && uses(problem, b, b_byte, time)) return true;
  }
  return false;
}

bool is_permitted(const Problem& problem, const std::vector<Bytes>& offsets, BufferId input,
                  BufferId output) {
  for (const Permit& permit : problem.permits) {
    if (permit.input != input || permit.output != output) continue;
    const Bytes shift = offsets[input] - offsets[output];
    if (shift == permit.shift || (permit.at_least && shift > permit.shift)) return true;
  }
  return false;
}

bool is_safe(const Problem& problem, const std::vector<Bytes>& offsets) {
  for (BufferId a = 0; a < offsets.size(); ++a) {
    for (BufferId b = 0; b < a; ++b) {
      if (is_permitted(problem, offsets, a, b) || is_permitted(problem, offsets, b, a)) continue;
      for (Bytes a_byte = 0; a_byte < problem.buffers[a].size; ++a_byte) {
        const Bytes b_byte = offsets[a] + a_byte - offsets[b];
        if (b_byte < 0 || b_byte >= problem.buffers[b].size) continue;
        if (use_together(problem, a, a_byte, b, b_byte)) return false;
      }
    }
  }
  return true;
}

TEST(TableProperty, TheVerdictIsThatOfComparingEveryPair) {
  Tally tally;
  for (std::uint32_t seed = 0; seed < seeds(20000); ++seed) {
    Dice dice(seed);
    const Problem problem = random_problem(dice);
    std::vector<Bytes> offsets(problem.buffers.size());
    const Bytes highest = dice.between(0, 8);
    for (Bytes& offset : offsets) offset = dice.between(0, highest);
    const bool safe = is_safe(problem, offsets);
    ASSERT_EQ(must(check(problem, offsets)).checked.has_value(), safe) << "seed " << seed;

    Problem without_gaps = problem;
    without_gaps.gaps.clear();
    Problem without_permits = problem;
    without_permits.permits.clear();
    tally.note("safe only by a gap", safe && !is_safe(without_gaps, offsets));
    tally.note("safe only by a permit", safe && !is_safe(without_permits, offsets));
    tally.note("unsafe despite gaps", !safe && !problem.gaps.empty());
    tally.note("unsafe despite permits", !safe && !problem.permits.empty());
    tally.note("safe with clocks", safe && problem.streams > 1);
    tally.note("unsafe with clocks", !safe && problem.streams > 1);
  }
  tally.expect_each_at_least(100);
}

}  // namespace
}  // namespace arenaplan::test
