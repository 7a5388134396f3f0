#include "engines/executorch/adapter/export_trials.h"

#include <algorithm>

#include "core/text.h"
#include "core/try.h"
#include "report/text/words.h"

namespace arenaplan::executorch {

std::optional<Summary> try_export(advice::Trials& trials, const Program& changed,
                                  InPlaceResults in_place) {
  const auto plan = [&](const PlanOptions& options) -> Result<Solution> {
    ARENAPLAN_ASSIGN(const std::vector<MethodProof> lifetimes, prove(changed));
    if (const auto reason = why_not_mendable(changed, lifetimes)) return invalid("{}", *reason);
    ARENAPLAN_ASSIGN(const Replanned planned, replan(changed, lifetimes, options, in_place));
    ARENAPLAN_ASSIGN(const std::vector<MethodProof> proofs, prove(planned.program));
    ProgramVerdict verdict = to_verdict(planned.program, proofs);
    Summary summary = trials.before();
    for (std::size_t i = 0; i < summary.arenas.size(); ++i) {
      summary.arenas[i].bytes = verdict.arenas[i].bytes;
    }
    summary.violations = std::move(verdict.violations);
    summary.unproved = std::move(verdict.unproved);
    return Solution{std::move(summary)};
  };
  std::optional<Solution> after = trials.run({.plan = plan});
  return after ? std::optional(std::move(after->summary)) : std::nullopt;
}

Bytes planned_bytes(const Summary& summary) {
  Bytes total = 0;
  for (const ArenaSummary& arena : summary.arenas) total = std::min(total + arena.bytes, max_bytes);
  return total;
}

std::string hint_on_exports(const Summary& before, const std::vector<TriedExport>& tried) {
  const auto best = std::ranges::min_element(
      tried, {}, [](const TriedExport& each) { return planned_bytes(each.after); });
  if (best == tried.end()) return "";
  const Bytes old_total = planned_bytes(before);
  const Bytes new_total = planned_bytes(best->after);
  if (old_total - new_total <= old_total / 10) return "";
  const std::string& caveat = best->advice.caveat;
  return text("{}{}: the {} {} bytes, {}", best->advice.change,
              caveat.empty() ? "" : text(" ({})", caveat),
              before.arenas.size() == 1 ? "arena becomes" : "arenas come to",
              with_commas(new_total), describe_change(old_total, new_total));
}

}  // namespace arenaplan::executorch
