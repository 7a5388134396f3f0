#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace arenaplan::checker {

/// Numbers in a row of cells, at first 0, which only ever rise. Both calls take log time, and take
/// the cells [first, end), of which there is at least one.
class RangeMax {
 public:
  explicit RangeMax(std::size_t cells) : leaves_(std::bit_ceil(cells)), nodes_(2 * leaves_) {}

  void raise(std::size_t first, std::size_t end, std::uint64_t value) {
    for_cover(first, end, [&](std::size_t node) {
      nodes_[node].everywhere = std::max(nodes_[node].everywhere, value);
      nodes_[node].somewhere = std::max(nodes_[node].somewhere, value);
    });
    for_edges(first, end, [&](std::size_t node) {
      nodes_[node].somewhere = std::max(nodes_[node].somewhere, value);
    });
  }

  std::uint64_t highest(std::size_t first, std::size_t end) const {
    std::uint64_t result = 0;
    for_cover(first, end,
              [&](std::size_t node) { result = std::max(result, nodes_[node].somewhere); });
    for_edges(first, end,
              [&](std::size_t node) { result = std::max(result, nodes_[node].everywhere); });
    return result;
  }

 private:
  struct TreeNode {
    std::uint64_t everywhere = 0;  ///< Every cell below has at least this.
    std::uint64_t somewhere = 0;   ///< Some cell below has this.
  };

  /// The fewest nodes that have exactly these cells below them.
  template <class Visit>
  void for_cover(std::size_t first, std::size_t end, const Visit& visit) const {
    for (first += leaves_, end += leaves_; first < end; first /= 2, end /= 2) {
      if (first % 2 == 1) visit(first++);
      if (end % 2 == 1) visit(--end);
    }
  }

  /// The nodes above the first and the last cell, which include all that are above the cover.
  template <class Visit>
  void for_edges(std::size_t first, std::size_t end, const Visit& visit) const {
    for (std::size_t node = (first + leaves_) / 2; node > 0; node /= 2) visit(node);
    for (std::size_t node = (end - 1 + leaves_) / 2; node > 0; node /= 2) visit(node);
  }

  std::size_t leaves_;
  std::vector<TreeNode> nodes_;
};

}  // namespace arenaplan::checker
