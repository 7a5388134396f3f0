#include "pack/overlap.h"

#include <algorithm>
#include <numeric>

namespace arenaplan::packing {

std::optional<Bytes> best_shift(const Problem& problem, const Permit& permit) {
  const Buffer& input = problem.buffers[permit.input];
  const Buffer& output = problem.buffers[permit.output];
  const Bytes step = std::gcd(std::gcd(input.alignment, input.pinned_offset.value_or(0)),
                              std::gcd(output.alignment, output.pinned_offset.value_or(0)));
  const Bytes shift =
      permit.at_least ? align_up(std::max<Bytes>(permit.shift, 0), step) : permit.shift;
  if (shift % step != 0 || shift >= output.size || shift <= -input.size) return std::nullopt;
  return shift;
}

std::vector<Overlap> largest_overlaps(const Problem& problem, Bytes grain) {
  std::vector<Overlap> overlaps;
  for (const Permit& permit : problem.permits) {
    const std::optional<Bytes> shift = best_shift(problem, permit);
    if (!shift) continue;
    const Bytes input_end = *shift + align_up(problem.buffers[permit.input].size, grain);
    const Bytes output_end = align_up(problem.buffers[permit.output].size, grain);
    const Bytes bytes = std::min(input_end, output_end) - std::max<Bytes>(*shift, 0);
    if (!overlaps.empty() && overlaps.back().input == permit.input &&
        overlaps.back().output == permit.output) {
      overlaps.back().bytes = std::max(overlaps.back().bytes, bytes);
    } else {
      overlaps.push_back({permit.input, permit.output, bytes});
    }
  }
  return overlaps;
}

}  // namespace arenaplan::packing
