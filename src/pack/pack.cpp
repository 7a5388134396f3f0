#include "arenaplan/pack/pack.h"

#include <algorithm>

#include "core/try.h"
#include "pack/bound.h"
#include "pack/deadline.h"
#include "pack/decompose.h"
#include "pack/layout.h"
#include "pack/search.h"
#include "pack/tidy.h"
#include "pack/tighten.h"

namespace arenaplan {
namespace {

using packing::Deadline;
using packing::Layout;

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
  Layout layout = packing::search_in_parts(problem, goal, deadline);
  // First fit on the parts need not be as good as on the whole, which is what engines do.
  if (layout.bytes > goal && !deadline.passed()) {
    layout.keep_better(packing::search_first_fit(problem, goal, deadline));
  }
  return layout;
}

}  // namespace

Result<Packing> pack(const Problem& problem, const PackOptions& options) {
  ARENAPLAN_TRY(validate(problem));
  Deadline deadline(options.effort);
  auto [tidied, origins] = packing::tidy(problem);
  const Bytes least = highest_single_buffer(problem);
  const Bytes enough = std::clamp<Bytes>(options.capacity.value_or(0), 0, 2 * max_bytes);

  const Bytes bound = std::max(least, packing::find_lower_bound(tidied, deadline));
  Layout layout = find_layout(tidied, std::max(bound, enough), deadline);

  // Permits steer the search, and must never steer it to more than it would find without them.
  if (!tidied.permits.empty() && layout.bytes > std::max(bound, enough) && !deadline.passed()) {
    std::vector<Permit> permits = std::exchange(tidied.permits, {});
    const Bytes plain_bound = std::max(least, packing::find_lower_bound(tidied, deadline));
    if (layout.bytes > plain_bound && !deadline.passed()) {
      layout.keep_better(find_layout(tidied, std::max(plain_bound, enough), deadline));
    }
    tidied.permits = std::move(permits);
  }
  deadline.report(layout.bytes, bound);

  packing::Bracket bracket{std::move(layout), bound};
  packing::tighten(tidied, bracket, enough, deadline);
  layout = std::move(bracket.layout);

  Packing result{.bytes = std::max(least, layout.bytes), .lower_bound = bracket.bound};
  result.offsets.reserve(problem.buffers.size());
  for (const Buffer& buffer : problem.buffers) {
    result.offsets.push_back(buffer.pinned_offset.value_or(0));
  }
  for (BufferId id = 0; id < origins.size(); ++id) result.offsets[origins[id]] = layout.offsets[id];
  // Pins that collide take less room than any safe layout could.
  if (packing::has_pins(problem)) result.lower_bound = std::min(bracket.bound, result.bytes);
  return result;
}

}  // namespace arenaplan
