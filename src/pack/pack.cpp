#include "arenaplan/pack/pack.h"

#include <algorithm>

#include "core/try.h"
#include "pack/bound.h"
#include "pack/deadline.h"
#include "pack/decompose.h"
#include "pack/layout.h"
#include "pack/search.h"
#include "pack/streams/search.h"
#include "pack/sweep.h"
#include "pack/tidy.h"
#include "pack/tighten.h"
#include "pack/windows.h"

namespace arenaplan {
namespace {

using packing::Deadline;
using packing::Layout;
using packing::Spend;

/// Up to this many buffers, a skyline after the deadline is over too soon to matter.
constexpr std::size_t max_late_skyline = 10'000;
/// Smaller problems are better served by the exact searches alone.
constexpr std::size_t least_for_windows = 2'000;

/// The end of the highest buffer if all that are not pinned were at 0, where those that conflict
/// with nothing stay.
Bytes highest_single_buffer(const Problem& problem) {
  Bytes bytes = 0;
  for (const Buffer& buffer : problem.buffers) {
    bytes = std::max(bytes, buffer.pinned_offset.value_or(0) + buffer.size);
  }
  return bytes;
}

Layout find_layout(const Problem& problem, Bytes goal, Deadline& deadline) {
  const bool is_large = problem.buffers.size() > max_late_skyline;
  Layout layout;
  if (is_large && deadline.is_timed()) {
    layout = packing::pack_in_one_sweep(problem);
    if (layout.bytes <= goal) return layout;
  }
  layout.keep_better(packing::search_in_parts(problem, goal, deadline));
  if (!layout.exists()) {
    return is_large ? packing::pack_in_one_sweep(problem) : packing::search_once(problem);
  }
  // First fit on the parts need not be as good as on the whole, which is what engines do.
  if (layout.bytes > goal && !deadline.passed()) {
    layout.keep_better(packing::search_first_fit(problem, goal, deadline));
  }
  packing::search_streams(problem, layout, goal, deadline);
  return layout;
}

}  // namespace

Result<Packing> pack(const Problem& problem, const PackOptions& options) {
  ARENAPLAN_TRY(validate(problem));
  Deadline deadline(options.effort);
  auto [tidied, origins] = packing::tidy(problem);
  const Bytes least = highest_single_buffer(problem);
  const Bytes enough = std::clamp<Bytes>(options.capacity.value_or(0), least, 2 * max_bytes);

  const Bytes bound = packing::find_lower_bound(tidied, deadline);
  Layout layout = find_layout(tidied, std::max(bound, enough), deadline);

  // Permits steer the search, and must never steer it to more than it would find without them.
  if (!tidied.permits.empty() && layout.bytes > std::max(bound, enough) && !deadline.passed()) {
    std::vector<Permit> permits = std::exchange(tidied.permits, {});
    const Bytes plain_bound = packing::find_lower_bound(tidied, deadline);
    if (layout.bytes > plain_bound && !deadline.passed()) {
      layout.keep_better(find_layout(tidied, std::max(plain_bound, enough), deadline));
    }
    tidied.permits = std::move(permits);
  }
  deadline.report(layout.bytes, bound);

  // The exact searches get the later part of a time limit, unless the problem is too large.
  packing::spend_time_on_streams(tidied, layout, bound, enough, Spend::part, deadline);
  packing::Bracket bracket{std::move(layout), bound};
  packing::tighten(tidied, bracket, enough, deadline);
  if (tidied.buffers.size() >= least_for_windows) {
    packing::repack_windows(tidied, bracket, enough, deadline);
  }
  layout = std::move(bracket.layout);
  packing::spend_time_on_streams(tidied, layout, bracket.bound, enough, Spend::all, deadline);

  Packing result{.bytes = std::max(least, layout.bytes),
                 .lower_bound = std::max(least, bracket.bound)};
  result.offsets.reserve(problem.buffers.size());
  for (const Buffer& buffer : problem.buffers) {
    result.offsets.push_back(buffer.pinned_offset.value_or(0));
  }
  for (BufferId id = 0; id < origins.size(); ++id) result.offsets[origins[id]] = layout.offsets[id];
  // Pins that collide take less room than any safe layout could.
  if (packing::has_pins(problem)) result.lower_bound = std::min(result.lower_bound, result.bytes);
  return result;
}

}  // namespace arenaplan
