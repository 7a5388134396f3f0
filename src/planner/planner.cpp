#include "arenaplan/planner/planner.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/try.h"
#include "planner/arena_problems.h"
#include "planner/budget.h"
#include "planner/chains.h"
#include "planner/releases.h"
#include "planner/reorder.h"

namespace arenaplan {
namespace {

using planner::Budget;
using planner::Chains;

/// By method, the order of its ops.
using Orders = std::vector<std::vector<OpId>>;

Orders file_orders(const Graph& graph) {
  Orders orders;
  for (const Method& method : graph.methods) {
    std::vector<OpId>& order = orders.emplace_back(method.ops.size());
    std::iota(order.begin(), order.end(), OpId{0});
  }
  return orders;
}

/// Two pinned owners on the same bytes are safe only in the order that their author had in mind.
bool pins_share_bytes(const Method& method, const Chains& chains) {
  std::vector<std::tuple<Device, Bytes, Bytes>> pinned;
  for (TensorId id = 0; id < method.tensors.size(); ++id) {
    const TensorSpec& tensor = method.tensors[id];
    const std::optional<Bytes>& pin = chains.of_owner[id].pinned_offset;
    if (tensor.alias || !pin || tensor.bytes == 0) continue;
    pinned.emplace_back(tensor.device, *pin, *pin + tensor.bytes);
  }
  std::sort(pinned.begin(), pinned.end());
  return std::adjacent_find(pinned.begin(), pinned.end(), [](const auto& low, const auto& high) {
           return std::get<0>(low) == std::get<0>(high) && std::get<2>(low) > std::get<1>(high);
         }) != pinned.end();
}

/// Empty if no method gains by another order.
std::optional<Orders> lighter_orders(const Graph& graph, const std::vector<Chains>& chains,
                                     const Capacity& capacity, const Budget& budget) {
  std::optional<Orders> orders;
  for (std::size_t i = 0; i < graph.methods.size(); ++i) {
    if (pins_share_bytes(graph.methods[i], chains[i])) continue;
    const Effort effort = budget.share(1.0 / static_cast<double>(graph.methods.size() - i));
    auto order = planner::lighter_order(graph.methods[i], chains[i], capacity, effort);
    if (!order) continue;
    if (!orders) orders = file_orders(graph);
    (*orders)[i] = std::move(*order);
  }
  return orders;
}

Result<std::vector<Packing>> pack_arenas(const planner::ArenaProblems& posed,
                                         const Capacity& capacity, const Budget& budget) {
  std::size_t buffers_left = 0;
  for (const Problem& problem : posed.problems) buffers_left += problem.buffers.size();

  std::vector<Packing> packings;
  for (std::size_t arena = 0; arena < posed.problems.size(); ++arena) {
    const Problem& problem = posed.problems[arena];
    const Effort effort = budget.share(static_cast<double>(problem.buffers.size()) /
                                       static_cast<double>(buffers_left));
    buffers_left -= problem.buffers.size();
    ARENAPLAN_ASSIGN(Packing packing, pack(problem, {capacity.of(posed.devices[arena]), effort}));
    packings.push_back(std::move(packing));
  }
  return packings;
}

MethodPlan method_plan(const planner::OrderedMethod& ordered, const planner::MethodSlots& slots,
                       const std::vector<Packing>& packings) {
  const auto place = [&](const std::optional<planner::Slot>& slot,
                         Bytes within) -> std::optional<Placement> {
    if (!slot) return std::nullopt;
    return Placement{slot->arena, packings[slot->arena].offsets[slot->buffer] + within};
  };
  const Chains& chains = ordered.chains;
  MethodPlan plan;
  plan.order = ordered.clocks.order();
  for (TensorId id = 0; id < ordered.method.tensors.size(); ++id) {
    plan.tensors.push_back(place(slots.owners[chains.owner[id]], chains.offset[id]));
  }
  for (const auto& slot : slots.scratch) plan.scratch.push_back(place(slot, 0));
  plan.releases = planner::find_releases(ordered.method, chains, plan.order);
  return plan;
}

Bytes strictest_alignment(const Problem& problem) {
  Bytes alignment = 1;
  for (const Buffer& buffer : problem.buffers) alignment = std::max(alignment, buffer.alignment);
  return alignment;
}

Result<Planned> plan_in_order(const Graph& graph, const std::vector<Chains>& chains,
                              const Orders& orders, const Capacity& capacity,
                              const Budget& budget) {
  std::vector<planner::OrderedMethod> methods;
  methods.reserve(graph.methods.size());
  for (std::size_t i = 0; i < graph.methods.size(); ++i) {
    const Method& method = graph.methods[i];
    methods.push_back({method, chains[i], planner::Clocks(method, chains[i], orders[i])});
  }
  const planner::ArenaProblems posed = planner::pose_problems(methods);
  ARENAPLAN_ASSIGN(const std::vector<Packing> packings, pack_arenas(posed, capacity, budget));

  Planned planned;
  for (std::size_t arena = 0; arena < packings.size(); ++arena) {
    planned.plan.arenas.push_back(
        {posed.devices[arena], packings[arena].bytes, strictest_alignment(posed.problems[arena])});
    planned.lower_bounds.push_back(packings[arena].lower_bound);
  }
  for (std::size_t i = 0; i < methods.size(); ++i) {
    planned.plan.methods.push_back(method_plan(methods[i], posed.methods[i], packings));
  }
  return planned;
}

/// The bytes past the capacities, then the bytes in all. Less is better.
std::pair<Bytes, Bytes> cost(const Plan& plan, const Capacity& capacity) {
  std::pair<Bytes, Bytes> total;
  for (const Arena& arena : plan.arenas) {
    total.first += std::max<Bytes>(0, arena.bytes - capacity.of(arena.device).value_or(max_bytes));
    total.second += arena.bytes;
  }
  return total;
}

/// Whether every arena has a capacity and is within it, so that no more search is wanted.
bool is_good_enough(const Plan& plan, const Capacity& capacity) {
  return std::all_of(plan.arenas.begin(), plan.arenas.end(), [&](const Arena& arena) {
    return arena.bytes <= capacity.of(arena.device).value_or(-1);
  });
}

}  // namespace

Result<Planned> plan(const Graph& graph, const PlanOptions& options) {
  const Budget budget(options.effort);
  const Capacity& capacity = options.capacity;
  ARENAPLAN_TRY(validate(graph));
  std::vector<Chains> chains;
  chains.reserve(graph.methods.size());
  for (const Method& method : graph.methods) chains.push_back(planner::follow_chains(method));

  const std::optional<Orders> lighter =
      options.keep_order ? std::nullopt
                         : lighter_orders(graph, chains, capacity, Budget(budget.share(0.25)));
  if (!lighter) return plan_in_order(graph, chains, file_orders(graph), capacity, budget);

  // A lower peak need not pack lower, so the file's order is given up only for a real gain.
  ARENAPLAN_ASSIGN(Planned kept, plan_in_order(graph, chains, file_orders(graph), capacity,
                                               Budget(budget.share(0.25))));
  if (is_good_enough(kept.plan, capacity)) return kept;
  ARENAPLAN_ASSIGN(Planned reordered, plan_in_order(graph, chains, *lighter, capacity, budget));
  return std::move(cost(reordered.plan, capacity) < cost(kept.plan, capacity) ? reordered : kept);
}

}  // namespace arenaplan
