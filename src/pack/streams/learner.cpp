#include "pack/streams/learner.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "pack/dice.h"
#include "pack/streams/builder.h"

namespace arenaplan::packing {
namespace {

// Head starts are counted in buffers of the mean size.
constexpr double for_twice_the_rivals = 0.8;
constexpr double for_twice_the_size = 0.04;
constexpr double for_sticking_out = 0.25;
constexpr double for_lying_on_top = 0.1;
/// Steps shrink to this share of the first as the work runs out, so that the order settles.
constexpr double last_pace = 0.05;

/// Within 0.01 of log2, and unlike that the same with every library.
double rough_log2(Bytes bytes) {
  int exponent = 0;
  const double part = 2 * std::frexp(static_cast<double>(bytes), &exponent) - 1;
  return exponent - 1 + part + 0.345 * part * (1 - part);
}

class Learner {
 public:
  Learner(const Problem& problem, const Conflicts& conflicts, const Question& question)
      : problem_(problem),
        question_(question),
        builder_(problem, conflicts),
        dice_(question.seed),
        merits_(problem.buffers.size()),
        head_starts_(merits_.size()) {
    for (BufferId id = 0; id < merits_.size(); ++id) {
      const Bytes size = problem.buffers[id].size;
      mean_size_ += static_cast<double>(size) / static_cast<double>(merits_.size());
      if (problem.buffers[id].pinned_offset) continue;
      Bytes rivals = size;
      conflicts.for_each_rival(id, [&](BufferId rival) { rivals += problem.buffers[rival].size; });
      merits_[id] =
          for_twice_the_rivals * rough_log2(rivals) + for_twice_the_size * rough_log2(size);
    }
  }

  Answer run(Deadline& deadline) {
    Layout best;
    do {
      set_head_starts();
      const Bytes height = builder_.build(head_starts_, deadline);
      if (height < best.bytes) best = {builder_.offsets(), height};
      if (height <= question_.capacity || deadline.passed()) break;
      learn();
    } while (builder_.work() < question_.work);
    return {.layout = std::move(best), .work = builder_.work()};
  }

 private:
  /// Only differences matter, and these cannot overflow.
  void set_head_starts() {
    const double most = *std::max_element(merits_.begin(), merits_.end());
    for (BufferId id = 0; id < merits_.size(); ++id) {
      const double behind = (most - merits_[id]) * mean_size_;
      head_starts_[id] = -static_cast<Bytes>(std::min(behind, static_cast<double>(max_bytes)));
    }
  }

  void learn() {
    const double done = static_cast<double>(builder_.work()) / static_cast<double>(question_.work);
    const double pace = std::max(last_pace, 1 - done);
    const auto capacity = static_cast<double>(question_.capacity);
    for (BufferId id = 0; id < merits_.size(); ++id) {
      if (problem_.buffers[id].pinned_offset) continue;
      const Bytes end = builder_.offset(id) + problem_.buffers[id].size;
      merits_[id] += pace * for_lying_on_top * static_cast<double>(end) / capacity;
      if (end > question_.capacity) merits_[id] += pace * for_sticking_out * dice_.fraction();
    }
  }

  const Problem& problem_;
  Question question_;
  Builder builder_;
  Dice dice_;
  double mean_size_ = 0;
  std::vector<double> merits_;
  std::vector<Bytes> head_starts_;
};

}  // namespace

Answer learn_layout(const Problem& problem, const Conflicts& conflicts, const Question& question,
                    Deadline& deadline) {
  return Learner(problem, conflicts, question).run(deadline);
}

}  // namespace arenaplan::packing
