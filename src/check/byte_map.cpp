#include "check/byte_map.h"

namespace arenaplan::checker {

const std::vector<ByteMap::Span>& ByteMap::replace(Range range, std::size_t value) {
  replaced_.clear();
  if (range.empty()) return replaced_;
  auto at = by_end_.upper_bound(range.first);
  while (at != by_end_.end() && at->second.range.first < range.end) {
    Span& span = at->second;
    replaced_.push_back({common(span.range, range), span.value});
    if (span.range.first < range.first) {
      by_end_.emplace_hint(at, range.first, Span{{span.range.first, range.first}, span.value});
    }
    if (span.range.end > range.end) span.range.first = range.end;
    if (span.range.end >= range.end) break;
    at = by_end_.erase(at);
  }
  by_end_.insert_or_assign(at, range.end, Span{range, value});
  return replaced_;
}

const ByteMap::Span* ByteMap::find(Range range) const {
  const auto at = by_end_.upper_bound(range.first);
  return at == by_end_.end() || common(at->second.range, range).empty() ? nullptr : &at->second;
}

}  // namespace arenaplan::checker
