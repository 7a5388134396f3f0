#pragma once

#include <cstdint>
#include <vector>

#include "arenaplan/model/graph.h"
#include "planner/chains.h"

namespace arenaplan::planner {

/// An op, by its OpId, or after the ops a join: a step that takes no time and stands for the
/// several producers of one tensor, so that edges stay linear in the size of the graph.
using Step = std::uint32_t;

/// By step, the steps that must finish before it starts.
using Waits = std::vector<std::vector<Step>>;

/// What data and `after` demand, leaving streams aside.
Waits find_waits(const Method& method, const Chains& chains);

/// Makes each op wait for the one before it on its stream in `order`.
void add_stream_waits(const Method& method, const std::vector<OpId>& order, Waits& waits);

/// For a method with one stream: makes every two ops that use the same byte of a chain, one of them
/// writing it, keep the order of the file. False if that takes more edges than it is worth.
bool add_hazard_waits(const Method& method, const Chains& chains, Waits& waits);

/// Every step after those that it waits for, and otherwise joins first and ops by OpId.
std::vector<Step> sort_steps(const Waits& waits, std::size_t op_count);

/// The ops among the steps, in their order.
std::vector<OpId> ops_among(const std::vector<Step>& steps, std::size_t op_count);

}  // namespace arenaplan::planner
