#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "pack/attempt.h"
#include "pack/layout.h"

namespace arenaplan::packing {

/// A flow of bytes. It meets demands one at a time from the nearest supplies, rerouting earlier
/// ones where that helps.
class Network {
 public:
  using Node = std::uint32_t;

  /// `max_steps` bounds the work of all calls together.
  explicit Network(std::int64_t max_steps) : max_steps_(max_steps) {}

  Node add_nodes(std::size_t count);
  void supply(Node node, Bytes bytes) { nodes_[node].supply = bytes; }

  /// Lets `from` draw up to `bytes` through `to`.
  void connect(Node from, Node to, Bytes bytes = unbounded);

  /// Returns how much of the demand cannot be met.
  Bytes draw(Node node, Bytes demand);

  /// The dry nodes reach no supply, now or later. They are one side of a minimum cut.
  bool is_dry(Node node) const { return nodes_[node].visit == dry; }

  /// Once all is drawn, makes the dry nodes those of each minimum cut in turn, for as long as
  /// `visit` returns true. Returns whether it has visited all. Nothing may be drawn afterwards.
  bool for_each_cut(const std::function<bool()>& visit);

  bool out_of_steps() const { return steps_ > max_steps_; }
  Work work() const;

 private:
  static constexpr std::uint32_t dry = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::uint32_t wet = dry - 1;  ///< Only for_each_cut() marks nodes so.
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

  void add_arc(Node from, Node to, Bytes room);
  Bytes search(Node start, Bytes demand);
  Bytes augment(Node start, Node end, Bytes demand);
  void spread(Node start, std::uint32_t side);

  std::vector<State> nodes_;
  std::vector<Arc> arcs_;
  std::vector<Node> queue_;
  std::uint32_t visit_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t max_steps_;
};

}  // namespace arenaplan::packing
