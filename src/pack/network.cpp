#include "pack/network.h"

#include <algorithm>

namespace arenaplan::packing {

Network::Node Network::add_nodes(std::size_t count) {
  const auto first = static_cast<Node>(nodes_.size());
  nodes_.resize(nodes_.size() + count);
  return first;
}

void Network::connect(Node from, Node to, Bytes bytes) {
  add_arc(from, to, bytes);
  add_arc(to, from, 0);
}

Work Network::work() const {
  constexpr Work work_per_step = 8;
  constexpr Work work_per_arc = 50;
  return work_per_step * steps_ + work_per_arc * std::ssize(arcs_);
}

Bytes Network::draw(Node node, Bytes demand) {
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

void Network::add_arc(Node from, Node to, Bytes room) {
  arcs_.push_back({to, nodes_[from].first_arc, room});
  nodes_[from].first_arc = static_cast<std::uint32_t>(arcs_.size() - 1);
}

/// Draws on supplies breadth first, until the demand is met or a path fills up.
Bytes Network::search(Node start, Bytes demand) {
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

Bytes Network::augment(Node start, Node end, Bytes demand) {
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

/// What a dry node can draw through is dry, and what can draw through a wet one is wet. The nodes
/// that this decides are added to the queue.
void Network::spread(Node start, std::uint32_t side) {
  std::size_t head = queue_.size();
  nodes_[start].visit = side;
  for (queue_.push_back(start); head < queue_.size(); ++head) {
    for (auto arc = nodes_[queue_[head]].first_arc; arc != no_arc; arc = arcs_[arc].next) {
      ++steps_;
      const Node node = arcs_[arc].to;
      if (arcs_[side == dry ? arc : arc ^ 1].room == 0 || nodes_[node].visit >= wet) continue;
      nodes_[node].visit = side;
      queue_.push_back(node);
    }
  }
}

// A node that is neither dry nor wet can be made either, so every branch of this search ends in a
// cut of its own.
bool Network::for_each_cut(const std::function<bool()>& visit) {
  steps_ = 0;
  queue_.clear();
  for (Node node = 0; node < nodes_.size(); ++node) {
    if (nodes_[node].supply > 0 && nodes_[node].visit < wet) spread(node, wet);
  }
  std::vector<std::size_t> choices;  // In the queue, the nodes that have yet to be tried dry.
  for (Node next = 0;;) {
    for (; next < nodes_.size(); ++next) {
      if (nodes_[next].visit >= wet) continue;
      choices.push_back(queue_.size());
      spread(next, wet);
    }
    if (!visit()) return false;
    if (choices.empty()) return true;
    if (out_of_steps()) return false;
    next = queue_[choices.back()];
    for (; queue_.size() > choices.back(); queue_.pop_back()) nodes_[queue_.back()].visit = 0;
    choices.pop_back();
    spread(next, dry);
  }
}

}  // namespace arenaplan::packing
