#include "pack/grouping.h"

#include <algorithm>
#include <compare>
#include <limits>
#include <numeric>
#include <utility>

#include "pack/clocks.h"
#include "pack/tidy.h"

namespace arenaplan::packing {
namespace {

/// Fusing ends when the rounds together have looked at each buffer this many times.
constexpr std::size_t fusing_passes = 8;
constexpr BufferId unstacked = std::numeric_limits<BufferId>::max();
constexpr std::size_t no_stack = std::numeric_limits<std::size_t>::max();

/// Buffers of one lifetime and alignment, one on top of another.
struct Stack {
  BufferId bottom = 0;
  Bytes size = 0;
  std::size_t previous = no_stack;
  std::size_t next = no_stack;
};

struct Stacks {
  std::vector<Stack> stacks;
  std::vector<Grouping::Member> members;
};

Stacks stack_equal_lifetimes(const Problem& problem) {
  const auto kind = [&](BufferId a, BufferId b) {
    if (const auto by = compare(problem.lower(a), problem.lower(b)); by != 0) return by;
    if (const auto by = compare(problem.upper(a), problem.upper(b)); by != 0) return by;
    return problem.buffers[a].alignment <=> problem.buffers[b].alignment;
  };
  std::vector<BufferId> order;
  for (BufferId id = 0; id < problem.buffers.size(); ++id) {
    if (is_plain(problem, id)) order.push_back(id);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](BufferId a, BufferId b) { return kind(a, b) < 0; });

  Stacks result{.members = std::vector<Grouping::Member>(problem.buffers.size(), {unstacked, 0})};
  for (const BufferId id : order) {
    if (result.stacks.empty() || kind(result.stacks.back().bottom, id) != 0) {
      result.stacks.push_back({.bottom = id});
    }
    Stack& stack = result.stacks.back();
    result.members[id] = {static_cast<BufferId>(result.stacks.size() - 1), stack.size};
    stack.size += align_up(problem.buffers[id].size, problem.buffers[id].alignment);
  }
  return result;
}

/// Links each stack to one of its size that begins where it ends. Returns whether any was.
bool link_stacks(const Problem& problem, std::vector<Stack>& stacks) {
  using End = Clock (Problem::*)(BufferId) const;
  const auto meet = [&](std::size_t a, End end_of_a, std::size_t b, End end_of_b) {
    const auto shape = [&](const Stack& stack) {
      return std::pair(stack.size, problem.buffers[stack.bottom].alignment);
    };
    if (const auto by = shape(stacks[a]) <=> shape(stacks[b]); by != 0) return by;
    return compare((problem.*end_of_a)(stacks[a].bottom), (problem.*end_of_b)(stacks[b].bottom));
  };
  const auto sorted_by = [&](End end) {
    std::vector<std::size_t> order(stacks.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return meet(a, end, b, end) < 0; });
    return order;
  };
  const std::vector<std::size_t> ending = sorted_by(&Problem::upper);
  const std::vector<std::size_t> beginning = sorted_by(&Problem::lower);

  bool linked = false;
  for (auto a = ending.begin(), b = beginning.begin(); a != ending.end() && b != beginning.end();) {
    const std::strong_ordering order = meet(*a, &Problem::upper, *b, &Problem::lower);
    if (order == 0) {
      stacks[*a].next = *b;
      stacks[*b].previous = *a;
      linked = true;
    }
    if (order <= 0) ++a;
    if (order >= 0) ++b;
  }
  return linked;
}

std::optional<Grouping> fuse_once(const Problem& problem) {
  auto [stacks, members] = stack_equal_lifetimes(problem);
  if (!link_stacks(problem, stacks)) return std::nullopt;

  Problem boxes{.streams = problem.streams};
  std::vector<BufferId> box_of_stack(stacks.size(), unstacked);
  for (BufferId id = 0; id < members.size(); ++id) {
    const BufferId stack = members[id].box;
    const auto new_box = static_cast<BufferId>(boxes.buffers.size());
    if (stack == unstacked ||
        (stacks[stack].previous == no_stack && stacks[stack].next == no_stack)) {
      append(boxes, problem.buffers[id], problem.lower(id), problem.upper(id));
      members[id] = {new_box, 0};
      continue;
    }
    if (box_of_stack[stack] == unstacked) {
      BufferId last = id;
      for (std::size_t link = stack; link != no_stack; link = stacks[link].next) {
        box_of_stack[link] = new_box;
        last = stacks[link].bottom;
      }
      append(boxes, {stacks[stack].size, problem.buffers[id].alignment}, problem.lower(id),
             problem.upper(last));
    }
    members[id].box = box_of_stack[stack];
  }
  for (Gap gap : problem.gaps) {
    gap.buffer = members[gap.buffer].box;
    boxes.gaps.push_back(gap);
  }
  return Grouping{std::move(boxes), std::move(members)};
}

}  // namespace

Layout Grouping::expand(const Problem& original, const Layout& of_boxes) const {
  if (!of_boxes.exists()) return {};
  std::vector<Bytes> offsets;
  offsets.reserve(members.size());
  for (const auto& [box, offset] : members) offsets.push_back(of_boxes.offsets[box] + offset);
  return measure(original, std::move(offsets));
}

std::optional<Grouping> fuse(const Problem& problem) {
  std::optional<Grouping> fused = fuse_once(problem);
  if (!fused) return fused;
  // Rounds are composed from the last to the first, so that each costs only its own size.
  std::vector<std::vector<Grouping::Member>> rounds;
  for (std::size_t work = 0; work < fusing_passes * problem.buffers.size();) {
    work += fused->boxes.buffers.size();
    std::optional<Grouping> further = fuse_once(fused->boxes);
    if (!further) break;
    rounds.push_back(std::move(fused->members));
    fused = std::move(further);
  }
  for (; !rounds.empty(); rounds.pop_back()) {
    for (Grouping::Member& member : rounds.back()) {
      const Grouping::Member outer = fused->members[member.box];
      member = {outer.box, outer.offset + member.offset};
    }
    fused->members = std::move(rounds.back());
  }
  return fused;
}

}  // namespace arenaplan::packing
