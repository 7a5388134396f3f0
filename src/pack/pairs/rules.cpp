#include "pack/pairs/rules.h"

#include <numeric>

namespace arenaplan::packing::pairs {

Rules::Rules(const Problem& problem, const Clashes& clashes) {
  const std::vector<Buffer>& buffers = problem.buffers;
  alignments_.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    alignments_.push_back(buffer.pinned_offset ? 1 : buffer.alignment);
  }
  rules_.reserve(clashes.size());
  for (BufferId id = 0; id < buffers.size(); ++id) {
    for (const auto& [other, low, high] : clashes.of(id)) {
      if (other > id || (buffers[id].pinned_offset && buffers[other].pinned_offset)) continue;
      const Bytes step = std::gcd(alignments_[id], alignments_[other]);
      const Bytes above = align_up(high + 1, step);
      const Bytes below = align_up(1 - low, step);
      if (above + below <= step) continue;  // Alignment alone avoids it.
      rules_.insert(rules_.end(), {{other, id, above}, {id, other, below}});
    }
  }
  index_pushes();
}

void Rules::index_pushes() {
  starts_.resize(2 * alignments_.size() + 1);
  for (const Rule& rule : rules_) {
    ++starts_[least_of(rule.lower)];
    ++starts_[counterpart(least_of(rule.upper))];
  }
  // Each entry is now the end of its limit's pushes, and becomes the start as they are filled in.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  pushes_.resize(starts_.back());
  for (Side side = 0; side < rules_.size(); ++side) {
    const Limit lower = least_of(rules_[side].lower);
    const Limit upper = least_of(rules_[side].upper);
    pushes_[--starts_[lower]] = {upper, side, rules_[side].distance};
    pushes_[--starts_[counterpart(upper)]] = {counterpart(lower), side, rules_[side].distance};
  }
}

}  // namespace arenaplan::packing::pairs
