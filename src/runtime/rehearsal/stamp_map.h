#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

#include "check/byte_map.h"
#include "runtime/rehearsal/pattern.h"

namespace arenaplan::rehearsal {

using checker::Range;

/// The last write of each byte, in any number of separate spaces.
class StampMap {
 public:
  void assign(std::uint32_t space, Range range, Stamp stamp) {
    if (range.empty()) return;
    cut(space, range.first);
    cut(space, range.end);
    const auto next = by_end_.erase(by_end_.upper_bound({space, range.first}),
                                    by_end_.upper_bound({space, range.end}));
    by_end_.emplace_hint(next, Key{space, range.end}, Span{range.first, stamp});
  }

  /// Calls `visitor(range, stamp)` for each written stretch of `range`, lowest first.
  template <class Visitor>
  void visit(std::uint32_t space, Range range, const Visitor& visitor) const {
    if (range.empty()) return;
    for (auto at = by_end_.upper_bound({space, range.first});
         at != by_end_.end() && at->first.first == space && at->second.first < range.end; ++at) {
      visitor(checker::common(range, {at->second.first, at->first.second}), at->second.stamp);
    }
  }

 private:
  using Key = std::pair<std::uint32_t, Bytes>;
  struct Span {
    Bytes first;
    Stamp stamp;
  };

  void cut(std::uint32_t space, Bytes byte) {
    const auto at = by_end_.upper_bound({space, byte});
    if (at == by_end_.end() || at->first.first != space || at->second.first >= byte) return;
    by_end_.emplace_hint(at, Key{space, byte}, at->second);
    at->second.first = byte;
  }

  std::map<Key, Span> by_end_;
};

}  // namespace arenaplan::rehearsal
