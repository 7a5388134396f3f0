#pragma once

// Proved plans, and how they are made from traces.

#include <cstdint>
#include <memory>
#include <vector>

#include "arenaplan/runtime/replay.h"

namespace arenaplan::replaying {

/// A run's requests, with no offsets.
using Trace = std::vector<ReplayRequest>;

/// A run's history is the sum of this over its frees so far. Two runs with one history at a request
/// have had the same lifetimes up to it, whatever their sizes. A collision only costs misses.
constexpr std::uint64_t history_of_free(std::uint64_t request, std::uint64_t freed) {
  std::uint64_t mixed = (request << 32 | freed) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
  return mixed ^ mixed >> 32;
}

/// A plan that the checker has proved, with what it takes to follow it and to grow it.
struct Script {
  ReplayPlan plan;
  Bytes bytes = 0;                       ///< Of its arena.
  std::vector<std::uint64_t> histories;  ///< At each request.
  std::vector<Bytes> largest;            ///< That each request has been: its size, less headroom.
  unsigned growths = 0;

  bool expects(std::size_t request, std::uint64_t history) const {
    return request < histories.size() && histories[request] == history;
  }
  bool has_room(std::size_t request, Bytes size) const {
    return size <= plan.requests[request].size || !plan.requests[request].offset;
  }

  /// Whether they differ only in sizes, and in which of the last live blocks outlive the run.
  bool has_structure_of(const Trace& trace) const;
  /// For a trace of its structure: whether planning again would gain nothing.
  bool covers(const Trace& trace) const;
};

using SharedScript = std::shared_ptr<const Script>;

Result<SharedScript> prove_script(const ReplayPlan& plan);

/// A script for `trace`, and for all that `earlier` served if there is one of the same structure.
Result<SharedScript> plan_script(std::uint64_t key, const Trace& trace, const Script* earlier,
                                 const ReplayOptions& options);

}  // namespace arenaplan::replaying
