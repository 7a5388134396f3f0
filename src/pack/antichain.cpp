// By Dilworth's theorem, the heaviest antichain weighs as much as the bytes that must be fresh when
// buffers may be scattered, and each takes all that it can from buffers that died before its
// birth. The most that can be taken is a maximum flow.

#include "pack/antichain.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "pack/layout.h"
#include "pack/overlap.h"

namespace arenaplan::packing {
namespace {

constexpr std::size_t max_arcs = 2'000'000;
constexpr std::int64_t max_steps = 30'000'000;
constexpr Work work_per_step = 8;
constexpr Work work_per_arc = 50;

using Node = std::uint32_t;

/// Meets demands one at a time from the nearest supplies, rerouting earlier ones where it helps.
class Network {
 public:
  Node add_nodes(std::size_t count) {
    const auto first = static_cast<Node>(nodes_.size());
    nodes_.resize(nodes_.size() + count);
    return first;
  }

  void supply(Node node, Bytes bytes) { nodes_[node].supply = bytes; }

  /// Lets `from` draw up to `bytes` through `to`.
  void connect(Node from, Node to, Bytes bytes = unbounded) {
    add_arc(from, to, bytes);
    add_arc(to, from, 0);
  }

  /// Returns how much of the demand cannot be met.
  Bytes draw(Node node, Bytes demand) {
    while (demand > 0 && !is_dry(node)) {
      if (out_of_steps()) return 0;
      const Bytes drawn = search(node, demand);
      if (drawn == 0) {
        for (const Node reached : queue_) nodes_[reached].visit = dry;
      }
      demand -= drawn;
    }
    return demand;
  }

  /// The dry nodes reach no supply, now or later. They are one side of a minimum cut.
  bool is_dry(Node node) const { return nodes_[node].visit == dry; }
  bool out_of_steps() const { return steps_ > max_steps; }
  Work work() const { return work_per_step * steps_ + work_per_arc * std::ssize(arcs_); }

 private:
  static constexpr std::uint32_t dry = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::uint32_t no_arc = std::numeric_limits<std::uint32_t>::max();

  struct State {
    Bytes supply = 0;
    std::uint32_t first_arc = no_arc;
    std::uint32_t reached_by = no_arc;
    std::uint32_t visit = 0;
  };

  /// Its reverse is at its index ^ 1.
  struct Arc {
    Node to = 0;
    std::uint32_t next = no_arc;
    Bytes room = 0;
  };

  void add_arc(Node from, Node to, Bytes room) {
    arcs_.push_back({to, nodes_[from].first_arc, room});
    nodes_[from].first_arc = static_cast<std::uint32_t>(arcs_.size() - 1);
  }

  /// Draws on supplies breadth first, until the demand is met or a path fills up.
  Bytes search(Node start, Bytes demand) {
    Bytes drawn = 0;
    nodes_[start].visit = ++visit_;
    queue_.assign(1, start);
    for (std::size_t head = 0; head < queue_.size(); ++head) {
      for (auto arc = nodes_[queue_[head]].first_arc; arc != no_arc; arc = arcs_[arc].next) {
        ++steps_;
        const Node node = arcs_[arc].to;
        if (arcs_[arc].room == 0 || nodes_[node].visit >= visit_) continue;
        nodes_[node].visit = visit_;
        nodes_[node].reached_by = arc;
        queue_.push_back(node);
        if (nodes_[node].supply == 0) continue;
        drawn += augment(start, node, demand - drawn);
        if (drawn == demand || nodes_[node].supply > 0) return drawn;
      }
    }
    return drawn;
  }

  Bytes augment(Node start, Node end, Bytes demand) {
    Bytes bytes = std::min(demand, nodes_[end].supply);
    for (Node node = end; node != start; node = arcs_[nodes_[node].reached_by ^ 1].to) {
      bytes = std::min(bytes, arcs_[nodes_[node].reached_by].room);
      ++steps_;
    }
    for (Node node = end; node != start; node = arcs_[nodes_[node].reached_by ^ 1].to) {
      arcs_[nodes_[node].reached_by].room -= bytes;
      arcs_[nodes_[node].reached_by ^ 1].room += bytes;
    }
    nodes_[end].supply -= bytes;
    return bytes;
  }

  std::vector<State> nodes_;
  std::vector<Arc> arcs_;
  std::vector<Node> queue_;
  std::uint32_t visit_ = 0;
  std::int64_t steps_ = 0;
};

/// Builds the network, in which node `id` is that buffer's death, and returns each one's birth.
std::vector<Node> build(Network& network, const Problem& problem, const Lanes& lanes, Bytes grain) {
  std::vector<Node> births(problem.buffers.size());
  network.add_nodes(births.size());
  for (std::size_t lane = 0; lane < lanes.count(); ++lane) {
    const Slice slices = lanes.slices(lane);
    const Node first = network.add_nodes(slices);
    for (Slice slice = 1; slice < slices; ++slice)
      network.connect(first + slice, first + slice - 1);
    for (BufferId id = 0; id < births.size(); ++id) {
      if (lanes.begins_early(id)) continue;
      const Span span = lanes.span(id, lane);
      if (span.end < slices) network.connect(first + span.end, id);
      if (lanes.home(id) != lane) continue;
      births[id] = first + span.begin;
      network.supply(id, align_up(problem.buffers[id].size, grain));
    }
  }

  // An output draws on its inputs through a node of its own, which others born with it lack.
  const Node first_private = network.add_nodes(0);
  for (const auto& [input, output, bytes] : largest_overlaps(problem, grain)) {
    if (lanes.begins_early(input) || lanes.begins_early(output)) continue;
    if (births[output] < first_private) {
      const Node shared = births[output];
      births[output] = network.add_nodes(1);
      network.connect(births[output], shared);
    }
    network.connect(births[output], input, bytes);
  }
  return births;
}

}  // namespace

Antichain heaviest_antichain(const Problem& problem, const Lanes& lanes, Bytes grain,
                             Deadline& deadline) {
  const std::size_t count = problem.buffers.size();
  if (count * lanes.count() + problem.permits.size() > max_arcs) return {};
  Network network;
  const std::vector<Node> births = build(network, problem, lanes, grain);

  Bytes fresh = 0;
  BufferId next = 0;
  for (; next < count && !network.out_of_steps() && !deadline.passed_lately(); ++next) {
    if (lanes.begins_early(next)) continue;
    fresh += network.draw(births[next], align_up(problem.buffers[next].size, grain));
  }

  Bytes padding = 0;
  for (BufferId id = 0; id < next; ++id) {
    if (lanes.begins_early(id) || !network.is_dry(births[id]) || network.is_dry(id)) continue;
    const Bytes size = problem.buffers[id].size;
    padding = std::max(padding, align_up(size, grain) - size);
  }
  return {fresh - padding, next == count && !network.out_of_steps(), network.work()};
}

}  // namespace arenaplan::packing
