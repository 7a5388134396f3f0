// Bounds count cells of the common alignment, the grain. No two buffers that are live together
// hold the first byte of one cell unless a permit lets them, and only the highest cell's unused
// end, its padding, lies outside the arena.

#include "pack/bound.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "pack/antichain.h"
#include "pack/lanes.h"
#include "pack/overlap.h"
#include "pack/range_trees.h"
#include "pack/tidy.h"

namespace arenaplan::packing {
namespace {

/// When the whole is too much, it is solved in windows of this many births and a margin each side.
constexpr BufferId window_births = 2000;
constexpr BufferId window_margin = 700;
constexpr Work window_allowance = 600'000'000;
constexpr Work work_per_clock_entry = 100;

constexpr std::size_t affordable_spans = 1'000'000;
constexpr std::size_t least_spare_lanes = 8;
constexpr std::size_t max_spare_lanes = 256;

/// Sums bytes over spans.
class Profile {
 public:
  explicit Profile(std::size_t slices) : changes_(slices + 1) {}

  void add(Span span, Bytes bytes) {
    if (span.empty()) return;
    changes_[span.begin] += bytes;
    changes_[span.end] -= bytes;
  }

  std::vector<Bytes> totals() && {
    std::partial_sum(changes_.begin(), changes_.end(), changes_.begin());
    changes_.pop_back();
    return std::move(changes_);
  }

 private:
  std::vector<Bytes> changes_;
};

/// At most what permits save at each slice. Among buffers that hold one byte, all but one are the
/// `side` of a permit with another, and no buffer saves more than its own size.
std::vector<Bytes> savings(const Problem& problem, const std::vector<Span>& spans, Slice slices,
                           const std::vector<Overlap>& overlaps, BufferId Overlap::* side,
                           Bytes grain) {
  std::vector<Bytes> saved(spans.size());
  std::vector<Span> during(spans.size(), {slices, 0});
  for (const Overlap& overlap : overlaps) {
    const BufferId id = overlap.*side;
    const Span input = spans[overlap.input];
    const Span output = spans[overlap.output];
    saved[id] = std::min(saved[id] + overlap.bytes, align_up(problem.buffers[id].size, grain));
    during[id] = {std::min(during[id].begin, std::max(input.begin, output.begin)),
                  std::max(during[id].end, std::min(input.end, output.end))};
  }
  Profile profile(slices);
  for (BufferId id = 0; id < spans.size(); ++id) profile.add(during[id], saved[id]);
  return std::move(profile).totals();
}

struct Peak {
  Bytes bytes = 0;
  Slice slice = 0;
};

/// The slice that needs the most, given that buffers whose `spans` meet are live together.
/// `list_blocks` gives what a buffer uses of its span.
template <class ListBlocks>
Peak heaviest_slice(const Problem& problem, const std::vector<Span>& spans, Slice slices,
                    Bytes grain, ListBlocks list_blocks) {
  Profile profile(slices);
  Floor padding(grain > 1 ? slices : 1);
  std::vector<Block> blocks;
  for (BufferId id = 0; id < spans.size(); ++id) {
    list_blocks(id, blocks);
    for (const auto& [span, first_byte, end_byte] : blocks) {
      const Bytes end = align_up(end_byte, grain);
      profile.add(span, end - align_up(first_byte, grain));
      if (end > end_byte) padding.raise(span, end - end_byte);
    }
  }
  std::vector<Bytes> load = std::move(profile).totals();

  if (const std::vector<Overlap> overlaps = largest_overlaps(problem, grain); !overlaps.empty()) {
    const auto by_input = savings(problem, spans, slices, overlaps, &Overlap::input, grain);
    const auto by_output = savings(problem, spans, slices, overlaps, &Overlap::output, grain);
    for (Slice at = 0; at < slices; ++at) load[at] -= std::min(by_input[at], by_output[at]);
  }

  Peak peak;
  for (Slice at = 0; at < slices; ++at) {
    if (load[at] <= peak.bytes) continue;
    const Bytes bytes = load[at] - (grain > 1 ? padding.at(at) : 0);
    if (bytes > peak.bytes) peak = {bytes, at};
  }
  return peak;
}

Bytes bound_on_one_stream(const Problem& problem, const Lanes& lanes, Bytes grain) {
  std::vector<Span> spans(problem.buffers.size());
  for (BufferId id = 0; id < spans.size(); ++id) spans[id] = lanes.home_span(id);
  const auto list = [&](BufferId id, std::vector<Block>& out) { lanes.list_blocks(id, 0, out); };
  return heaviest_slice(problem, spans, lanes.slices(0), grain, list).bytes;
}

/// Lifetimes in one interleaving, that of the buffers' order, with a slice for each birth.
std::vector<Span> interleave(const Problem& problem, const Lanes& lanes) {
  const auto count = static_cast<BufferId>(problem.buffers.size());
  std::vector<Span> spans(count);
  for (BufferId id = 0; id < count; ++id) spans[id] = {id, lanes.begins_early(id) ? id : count};
  for (std::size_t lane = 0; lane < lanes.count(); ++lane) {
    std::vector<BufferId> first_born(lanes.slices(lane) + 1, count);
    for (BufferId id = count; id-- > 0;) {
      if (lanes.home(id) != lane || lanes.begins_early(id)) continue;
      first_born[lanes.home_span(id).begin] = id;
    }
    for (BufferId id = 0; id < count; ++id) {
      spans[id].end = std::min(spans[id].end, first_born[lanes.span(id, lane).end]);
    }
  }
  return spans;
}

/// A birth that fits no lane is left out of the bound, so all the lanes that it can afford are
/// used.
Lanes lanes_for_bound(const Problem& problem) {
  const std::size_t affordable = affordable_spans / problem.buffers.size();
  return Lanes(problem, std::clamp(affordable, least_spare_lanes, max_spare_lanes));
}

/// Solves stretches of the interleaving `spans` exactly, the heaviest first, while the work lasts.
Bytes bound_by_windows(const Problem& problem, const std::vector<Span>& spans, Bytes grain,
                       Deadline& deadline) {
  Profile profile(spans.size());
  for (BufferId id = 0; id < spans.size(); ++id) profile.add(spans[id], problem.buffers[id].size);
  const std::vector<Bytes> load = std::move(profile).totals();
  std::vector<std::pair<Bytes, BufferId>> stretches;
  for (BufferId id = 0; id < load.size(); ++id) {
    if (id % window_births == 0) stretches.emplace_back(0, id);
    stretches.back().first = std::max(stretches.back().first, load[id]);
  }
  std::sort(stretches.begin(), stretches.end(), std::greater<>());

  Bytes bound = 0;
  Work work = 0;
  for (const auto& [peak, first] : stretches) {
    if (work > window_allowance || deadline.passed()) break;
    std::vector<BufferId> near;
    for (BufferId id = 0; id < spans.size() && id < first + window_births + window_margin; ++id) {
      if (spans[id].end + window_margin >= first) near.push_back(id);
    }
    if (near.size() == spans.size()) continue;
    const Problem window = select(problem, std::move(near)).problem;
    const Antichain heaviest = heaviest_antichain(window, lanes_for_bound(window), grain, deadline);
    bound = std::max(bound, heaviest.bytes);
    work += heaviest.work + first + work_per_clock_entry * std::ssize(window.lowers);
  }
  return bound;
}

Bytes bound_on_streams(const Problem& problem, const Lanes& lanes, Bytes grain,
                       Deadline& deadline) {
  const std::vector<Span> spans = interleave(problem, lanes);
  const auto list = [&](BufferId id, std::vector<Block>& out) {
    out.assign(1, {spans[id], 0, problem.buffers[id].size});
  };
  const Peak cut = heaviest_slice(problem, spans, static_cast<Slice>(spans.size()), grain, list);
  const Antichain whole = heaviest_antichain(problem, lanes, grain, deadline);
  const Bytes bound = std::max(cut.bytes, whole.bytes);
  if (whole.finished) return bound;
  return std::max(bound, bound_by_windows(problem, spans, grain, deadline));
}

}  // namespace

Bytes find_lower_bound(const Problem& problem, Deadline& deadline) {
  if (problem.buffers.empty()) return 0;
  const Lanes lanes = lanes_for_bound(problem);
  const Bytes grain = common_alignment(problem);
  if (problem.streams > 1) return bound_on_streams(problem, lanes, grain, deadline);
  const Bytes bound = bound_on_one_stream(problem, lanes, grain);
  // A gap can leave a few bytes in use that hold the start of no cell.
  if (grain == 1 || problem.gaps.empty()) return bound;
  return std::max(bound, bound_on_one_stream(problem, lanes, 1));
}

}  // namespace arenaplan::packing
