// A buffer table, or an ExecuTorch program, which is a table for each arena.

#include <algorithm>

#include "core/try.h"
#include "jobs/advise_trials.h"
#include "jobs/plan.h"

namespace arenaplan::jobs {
namespace {

using report::ArenaMap;

/// A buffer keeps every byte that one of its gaps names, so that nothing else needs an edit.
std::vector<report::Dial> dials_of(const ArenaMap& arena) {
  std::vector<Bytes> least(arena.blocks.size(), 1);
  for (const Gap& gap : arena.problem->gaps) {
    least[gap.buffer] = std::max(least[gap.buffer], gap.end_byte);
  }
  std::vector<report::Dial> dials = report::dials_in_bytes(arena);
  for (report::Dial& dial : dials) {
    for (const BufferId block : dial.blocks) dial.least = std::max(dial.least, least[block]);
  }
  return dials;
}

/// Plans one arena of a program with new sizes. It keeps the padding at its end.
Result<Outcome> plan_arena(Summary summary, std::size_t index, const ArenaMap& map, Problem problem,
                           PlanOptions options) {
  ArenaSummary& arena = summary.arenas[index];
  Bytes top = 0;
  for (BufferId id = 0; id < problem.buffers.size(); ++id) {
    Buffer& buffer = problem.buffers[id];
    buffer.size = align_up(buffer.size, buffer.alignment);
    const Bytes old_size = align_up(map.problem->buffers[id].size, buffer.alignment);
    top = std::max(top, map.blocks[id].offset.value_or(0) + old_size);
  }
  const Bytes padding = std::max<Bytes>(0, arena.bytes - top);
  options.capacity = {};
  if (arena.capacity) options.capacity.each = std::max<Bytes>(0, *arena.capacity - padding);
  ARENAPLAN_ASSIGN(const Outcome packed, plan_problem("", std::move(problem), options));
  arena.bytes = packed.summary.arenas[0].bytes + padding;
  summary.violations = packed.summary.violations;
  return Outcome{std::move(summary)};
}

}  // namespace

void advise_on_buffers(Trials& trials, const Outcome& outcome, const report::MemoryMap& map) {
  const bool is_table = outcome.packing.has_value();
  for (const std::size_t index : trials.arenas_to_shrink()) {
    const ArenaMap& arena = map.arenas[index];
    const auto make_change = [&](const report::Forecast& forecast, const report::Cuts& cuts) {
      Change change{{.kind = report::Advice::Kind::smaller_tensor}};
      std::vector<std::pair<BufferId, Bytes>> sizes;
      std::vector<std::string> pieces;
      for (const auto& [dial, bytes] : cuts) {
        for (const BufferId block : forecast.dial(dial).blocks) {
          sizes.emplace_back(block, bytes);
          change.advice.tensors.push_back(arena.problem->name(block));
          change.advice.tensor_bytes.push_back(bytes);
          pieces.push_back(from_to(arena.problem->name(block), forecast.dial(dial).extent, bytes));
          if (is_table) continue;
          const std::string& method = map.methods[arena.blocks[block].method];
          change.advice.tensor_methods.push_back(method);
          if (map.methods.size() > 1) pieces.back() += " in " + quoted_name(method);
        }
      }
      change.advice.change = "shrink " + report::in_words(pieces);
      if (!is_table) {
        change.advice.caveat =
            "assumes a new export in which every other size and lifetime is as it was";
      }
      change.plan = [&, sizes](const PlanOptions& options) {
        Problem problem = is_table ? outcome.packing->problem() : *arena.problem;
        for (const auto& [block, bytes] : sizes) problem.buffers[block].size = bytes;
        return is_table ? plan_problem("", std::move(problem), options)
                        : plan_arena(outcome.summary, index, arena, std::move(problem), options);
      };
      return change;
    };
    const report::Explanation& explanation = *outcome.summary.arenas[index].explanation;
    try_cuts(trials, index, {arena, explanation, dials_of(arena)}, is_table, make_change);
  }
}

}  // namespace arenaplan::jobs
