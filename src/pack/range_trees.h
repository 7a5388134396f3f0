#pragma once

// Two trees over the slices of a lane. In both, a change to a whole subtree stays at its root, so
// that reading never writes. Every operation takes logarithmic time.

#include <vector>

#include "arenaplan/core/bytes.h"
#include "pack/lanes.h"

namespace arenaplan::packing {

/// A height for each slice, at first 0, which only ever rises.
class Floor {
 public:
  explicit Floor(Slice slices);

  /// Lifts the slices of `span` that are lower than `height`.
  void raise(Span span, Bytes height);

  Bytes at(Slice slice) const;
  Bytes lowest() const { return nodes_[1].lowest; }
  /// The first run of slices at the lowest height.
  Span lowest_span() const;

 private:
  struct Node {
    Bytes lowest = 0;
    Bytes highest = 0;
    Bytes raised_to = 0;
  };

  Slice slices_;
  std::size_t leaves_;
  std::vector<Node> nodes_;
};

/// A number of bytes for each slice.
class Load {
 public:
  explicit Load(const std::vector<Bytes>& bytes);

  void add(Span span, Bytes bytes);
  Bytes at(Slice slice) const;
  /// The first slice of `span` with the most bytes.
  Slice heaviest(Span span) const;

 private:
  struct Node {
    Bytes most = 0;
    Bytes added = 0;
  };
  struct Peak {
    Bytes bytes;
    std::size_t node;
  };

  std::size_t leaves_;
  std::vector<Node> nodes_;
};

}  // namespace arenaplan::packing
