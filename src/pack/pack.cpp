#include "arenaplan/pack/pack.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/try.h"

namespace arenaplan {
namespace {

bool precedes(std::span<const Time> a, std::span<const Time> b) {
  return std::equal(a.begin(), a.end(), b.begin(), std::less_equal<>());
}

bool is_inert(const Problem& problem, BufferId id) {
  return problem.buffers[id].size == 0 || precedes(problem.upper(id), problem.lower(id));
}

bool conflict(const Problem& problem, BufferId a, BufferId b) {
  return !precedes(problem.upper(a), problem.lower(b)) &&
         !precedes(problem.upper(b), problem.lower(a)) && !is_inert(problem, a) &&
         !is_inert(problem, b);
}

}  // namespace

Result<Packing> pack(const Problem& problem, const PackOptions&) {
  ARENAPLAN_TRY(validate(problem));
  const std::vector<Buffer>& buffers = problem.buffers;
  std::vector<BufferId> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](BufferId a, BufferId b) {
    return std::pair(buffers[a].pinned_offset.has_value(), buffers[a].size) >
           std::pair(buffers[b].pinned_offset.has_value(), buffers[b].size);
  });

  Packing packing{.offsets = std::vector<Bytes>(buffers.size())};
  std::vector<std::pair<Bytes, BufferId>> placed;
  for (const BufferId id : order) {
    const Buffer& buffer = buffers[id];
    Bytes offset = buffer.pinned_offset.value_or(0);
    for (const auto& [begin, other] : placed) {
      if (buffer.pinned_offset || begin >= offset + buffer.size) break;
      if (!conflict(problem, id, other)) continue;
      offset = std::max(offset, align_up(begin + buffers[other].size, buffer.alignment));
    }
    const std::pair entry(offset, id);
    placed.insert(std::upper_bound(placed.begin(), placed.end(), entry), entry);
    packing.offsets[id] = offset;
    packing.bytes = std::max(packing.bytes, offset + buffer.size);
    packing.lower_bound = std::max(packing.lower_bound, buffer.size);
  }
  return packing;
}

}  // namespace arenaplan
