// Where the load falls by some bytes and later rises by just as many, a tight layout most likely
// has one void of that size in between. Making it a buffer lets its neighbours fuse across it, and
// leaves the exact search no slack to go astray in.

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "pack/grouping.h"
#include "pack/range_trees.h"
#include "pack/tidy.h"

namespace arenaplan::packing {
namespace {

/// If the load changes more often than this, the problem is not tight.
constexpr std::size_t buffers_per_step = 8;
/// If fewer steps pair up than this, they do so by chance.
constexpr std::size_t steps_per_void = 8;

struct Step {
  Time time = 0;
  Bytes rise = 0;
};

/// The changes of the load, in order of time.
std::vector<Step> list_steps(const Problem& problem, Bytes grain) {
  std::vector<Step> changes;
  changes.reserve(2 * problem.buffers.size());
  for (BufferId id = 0; id < problem.buffers.size(); ++id) {
    const Bytes size = align_up(problem.buffers[id].size, grain);
    changes.push_back({problem.lowers[id], size});
    changes.push_back({problem.uppers[id], -size});
  }
  std::sort(changes.begin(), changes.end(),
            [](const Step& a, const Step& b) { return a.time < b.time; });
  std::size_t kept = 0;
  for (const Step change : changes) {
    if (kept > 0 && changes[kept - 1].time == change.time) {
      changes[kept - 1].rise += change.rise;
    } else {
      changes[kept++] = change;
    }
    if (changes[kept - 1].rise == 0) --kept;
  }
  changes.resize(kept);
  return changes;
}

/// Those that leave the peak load as it is. A slice lies between two steps.
std::vector<Block> find_voids(std::vector<Step> steps) {
  const auto last = static_cast<Slice>(steps.size() - 1);
  std::vector<Bytes> loads(last);
  for (Slice at = 0; at < last; ++at) loads[at] = (at > 0 ? loads[at - 1] : 0) + steps[at].rise;
  const Bytes peak = *std::max_element(loads.begin(), loads.end());
  Load load(loads);

  std::vector<Block> voids;
  const auto add = [&](Span span, Bytes size) {
    if (load.at(load.heaviest(span)) + size > peak) return;
    load.add(span, size);
    steps[span.begin].rise += size;
    steps[span.end].rise -= size;
    voids.push_back({span, 0, size});
  };
  std::map<Bytes, Slice> latest_fall;
  for (Slice at = 1; at < last; ++at) {
    if (steps[at].rise < 0) {
      latest_fall[-steps[at].rise] = at;
    } else if (const auto fall = latest_fall.extract(steps[at].rise)) {
      add({fall.mapped(), at}, fall.key());
    }
  }
  if (voids.size() < steps.size() / steps_per_void) return {};
  // A void at either end of time shows as one step only.
  for (Slice at = 1; at < last; ++at) {
    if (steps[at].rise > 0) add({0, at}, steps[at].rise);
    if (steps[last - at].rise < 0) add({last - at, last}, -steps[last - at].rise);
  }
  return voids;
}

}  // namespace

std::optional<Grouping> fill_voids(const Problem& problem) {
  if (problem.streams > 1 || !problem.gaps.empty() || has_pins(problem)) return std::nullopt;
  const Bytes grain = common_alignment(problem);
  const std::vector<Step> steps = list_steps(problem, grain);
  if (steps.size() > problem.buffers.size() / buffers_per_step) return std::nullopt;
  const std::vector<Block> voids = find_voids(steps);
  if (voids.empty()) return std::nullopt;

  Problem filled{.buffers = problem.buffers, .lowers = problem.lowers, .uppers = problem.uppers};
  for (const Block& block : voids) {
    filled.add(steps[block.span.begin].time, steps[block.span.end].time, {block.end_byte, grain});
  }
  auto [boxes, origins] = tidy(filled);
  std::vector<Grouping::Member> members(filled.buffers.size());
  for (BufferId box = 0; box < origins.size(); ++box) members[origins[box]].box = box;
  members.resize(problem.buffers.size());
  return Grouping{std::move(boxes), std::move(members)};
}

}  // namespace arenaplan::packing
