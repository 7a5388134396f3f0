#include "arenaplan/pack/pack.h"

#include <algorithm>

#include "core/text.h"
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

using packing::Bracket;
using packing::Deadline;
using packing::Layout;
using packing::Spend;

/// Up to this many buffers, a skyline after the deadline is over too soon to matter.
constexpr std::size_t max_late_skyline = 10'000;
/// Smaller problems are better served by the exact searches alone.
constexpr std::size_t least_for_windows = 2'000;

/// Sorting births into lanes takes time by the square of the streams, and cannot be cut short.
constexpr std::int64_t max_lane_work = 10'000'000'000;

Result<void> validate_lane_work(const Problem& problem) {
  const auto buffers = static_cast<std::int64_t>(problem.buffers.size());
  const auto streams = static_cast<std::int64_t>(problem.streams);
  if (buffers * streams * streams <= max_lane_work) return {};
  return make_error(ErrorCode::unsupported,
                    "{} buffers times the square of {} streams is past the limit of {}",
                    with_commas(buffers), with_commas(streams), with_commas(max_lane_work));
}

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

/// Permits steer the search, and must never steer it to more than it would find without them.
/// `problem` is left as it was.
void try_without_permits(Problem& problem, Layout& layout, Bytes enough, Deadline& deadline) {
  if (problem.permits.empty() || deadline.passed()) return;
  std::vector<Permit> permits = std::exchange(problem.permits, {});
  const Bytes bound = packing::find_lower_bound(problem, deadline);
  if (layout.bytes > bound && !deadline.passed()) {
    layout.keep_better(find_layout(problem, std::max(bound, enough), deadline));
  }
  problem.permits = std::move(permits);
}

/// The exact searches get the later part of a time limit, unless the problem is too large.
void narrow(const Problem& problem, Bracket& bracket, Bytes enough, Deadline& deadline) {
  spend_time_on_streams(problem, bracket.layout, bracket.bound, enough, Spend::part, deadline);
  tighten(problem, bracket, enough, deadline);
  if (problem.buffers.size() >= least_for_windows) {
    repack_windows(problem, bracket, enough, deadline);
  }
  spend_time_on_streams(problem, bracket.layout, bracket.bound, enough, Spend::all, deadline);
}

Bracket solve(Problem tidied, Bytes enough, Deadline& deadline) {
  const Bytes bound = packing::find_lower_bound(tidied, deadline);
  const Bytes goal = std::max(bound, enough);
  Bracket bracket{find_layout(tidied, goal, deadline), bound};
  if (bracket.layout.bytes > goal) try_without_permits(tidied, bracket.layout, enough, deadline);
  deadline.report(bracket.layout.bytes, bound);
  narrow(tidied, bracket, enough, deadline);
  return bracket;
}

}  // namespace

Result<Packing> pack(const Problem& problem, const PackOptions& options) {
  ARENAPLAN_TRY(validate(problem));
  ARENAPLAN_TRY(validate_lane_work(problem));
  Deadline deadline(options.effort);
  auto [tidied, origins] = packing::tidy(problem);
  const Bytes least = highest_single_buffer(problem);
  const Bytes enough = std::clamp<Bytes>(options.capacity.value_or(0), least, 2 * max_bytes);
  const auto [layout, bound] = solve(std::move(tidied), enough, deadline);

  Packing result{packing::pinned_offsets(problem), std::max(least, layout.bytes),
                 std::max(least, bound)};
  for (BufferId id = 0; id < origins.size(); ++id) result.offsets[origins[id]] = layout.offsets[id];
  // Pins that collide take less room than any safe layout could.
  if (packing::has_pins(problem)) result.lower_bound = std::min(result.lower_bound, result.bytes);
  return result;
}

}  // namespace arenaplan
