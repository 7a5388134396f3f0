#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <vector>

#include "arenaplan/core/bytes.h"

namespace arenaplan::bench {

inline constexpr std::size_t live_blocks = 1000;
/// So large that no trace reaches its end.
inline constexpr Bytes span_bytes = Bytes{1} << 36;

/// The first `live_blocks` steps fill the slots. Each later one frees its slot and fills it again.
struct Trace {
  struct Step {
    std::uint32_t slot;
    std::uint32_t bytes;
  };
  std::vector<Step> steps;
  Bytes alignment = 1;
  Bytes peak_live_bytes = 0;
};

struct Measurement {
  double nanoseconds = 0;  ///< Of this thread's CPU time, for one free and one allocation.
  Bytes high_water = 0;    ///< The highest end of any block.
};

inline double thread_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

/// `allocate(slot, bytes)` gives the block's offset, and `free(slot)` frees it.
template <class Allocate, class Free>
Measurement replay(const Trace& trace, const Allocate& allocate, const Free& free) {
  Bytes high_water = 0;
  const auto fill = [&](Trace::Step step) {
    high_water = std::max(high_water, allocate(step.slot, step.bytes) + step.bytes);
  };
  for (std::size_t i = 0; i < live_blocks; ++i) fill(trace.steps[i]);
  const double start = thread_nanoseconds();
  for (std::size_t i = live_blocks; i < trace.steps.size(); ++i) {
    free(trace.steps[i].slot);
    fill(trace.steps[i]);
  }
  const double spent = thread_nanoseconds() - start;
  for (std::size_t slot = 0; slot < live_blocks; ++slot) free(slot);
  return {spent / static_cast<double>(trace.steps.size() - live_blocks), high_water};
}

/// On one virtual block of `span_bytes`, with VMA's default algorithm and strategy.
Measurement replay_on_vma(const Trace& trace);

}  // namespace arenaplan::bench
