#include "arenaplan/runtime/rehearse.h"

#include <algorithm>

#include "core/out_of_memory.h"
#include "core/text.h"
#include "core/try.h"
#include "runtime/rehearsal/runner.h"

namespace arenaplan {
namespace rehearsal {
namespace {

/// All of them before any run, so that a missing one is not found minutes later.
Result<Devices> open_devices(const std::vector<Script>& scripts, const Plan& plan,
                             const DeviceRegistry& registry) {
  Devices devices;
  for (const Arena& arena : plan.arenas) devices[arena.device];
  for (const Script& script : scripts) {
    for (const Holder& holder : script.holders) {
      if (holder.steps > 0) devices[*holder.device];
    }
  }
  for (auto& [device, allocator] : devices) {
    ARENAPLAN_ASSIGN(allocator, registry.open(device));
  }
  return devices;
}

Result<ProgramMemory> allocate_arenas(const Plan& plan, const Devices& devices,
                                      const DeviceRegistry& registry) {
  Bytes on_host = 0;
  for (const Arena& arena : plan.arenas) {
    if (devices.at(arena.device)->addressing() != Addressing::host) continue;
    ARENAPLAN_TRY(require_room_on_host(on_host += arena.bytes));
  }
  const MethodArenas all{"rehearsal", plan.arenas};
  return ProgramMemory::create({&all, 1}, registry);
}

Result<void> rehearse_method(const Script& script, Runner& runner, const Schedules& schedules,
                             Rehearsal& rehearsal) {
  RehearsalRuns& tally = rehearsal.modes.back();
  tally.schedules_left_out += schedules.left_out;
  for (const Schedule schedule : schedules.runs) {
    ARENAPLAN_ASSIGN(const std::vector<Finding> findings, runner.run(schedule, tally.runs++));
    if (findings.empty()) continue;
    ++tally.corrupt_runs;
    auto listed = static_cast<std::size_t>(
        std::count_if(rehearsal.corruptions.begin(), rehearsal.corruptions.end(),
                      [&](const Corruption& corruption) { return corruption.mode == tally.mode; }));
    for (const Finding& finding : findings) {
      if (listed++ >= max_corruptions) break;
      rehearsal.corruptions.push_back(describe(script, tally.mode, schedule, finding));
    }
    break;
  }
  return {};
}

Result<Rehearsal> rehearse_graph(const Graph& graph, const Plan& plan,
                                 const DeviceRegistry& registry, const RehearsalOptions& options) {
  if (options.modes.empty()) return invalid("there is no mode to rehearse in");
  if (options.effort < 0) return invalid("the effort is {}, below zero", options.effort);
  ARENAPLAN_TRY(validate(graph));
  ARENAPLAN_TRY(validate(plan, graph));
  ARENAPLAN_TRY(require_runnable(graph, plan));
  std::vector<Script> scripts;
  scripts.reserve(graph.methods.size());
  for (std::size_t i = 0; i < graph.methods.size(); ++i) {
    scripts.push_back(write_script(graph, plan, i));
  }
  ARENAPLAN_ASSIGN(const Devices devices, open_devices(scripts, plan, registry));

  Rehearsal rehearsal;
  for (const RehearsalMode mode : options.modes) {
    rehearsal.modes.push_back({mode});
    std::optional<ProgramMemory> arenas;
    if (mode == RehearsalMode::arenas) {
      ARENAPLAN_ASSIGN(arenas, allocate_arenas(plan, devices, registry));
    }
    for (const Script& script : scripts) {
      const Bytes share = options.effort / static_cast<Bytes>(scripts.size());
      Runner runner(script, mode, devices, arenas ? &*arenas : nullptr);
      ARENAPLAN_TRY(rehearse_method(script, runner, choose_schedules(script, mode, options, share),
                                    rehearsal));
    }
  }
  return rehearsal;
}

}  // namespace
}  // namespace rehearsal

std::string_view to_string(RehearsalMode mode) {
  if (mode == RehearsalMode::arenas) return "arenas";
  return mode == RehearsalMode::pool_on ? "pool_on" : "pool_off";
}

Result<Rehearsal> rehearse(const Graph& graph, const Plan& plan, const DeviceRegistry& devices,
                           const RehearsalOptions& options) {
  return catching_bad_alloc(
      [&] { return rehearsal::rehearse_graph(graph, plan, devices, options); });
}

}  // namespace arenaplan
