#include "planner/clocks.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "planner/precedence.h"

namespace arenaplan::planner {

Clocks::Clocks(const Method& method, const Chains& chains, const std::vector<OpId>& order) {
  std::unordered_map<std::string_view, std::uint32_t> numbers;
  for (const Op& op : method.ops) {
    stream_.push_back(numbers.try_emplace(op.stream, numbers.size()).first->second);
  }
  stream_count_ = numbers.size();

  Waits waits = find_waits(method, chains);
  add_stream_waits(method, order, waits);
  const std::vector<Step> steps = sort_steps(waits, method.ops.size());
  order_ = ops_among(steps, method.ops.size());

  finished_.resize(steps.size() * stream_count_);
  for (const Step step : steps) {
    std::uint32_t* const clock = finished_.data() + step * stream_count_;
    for (const Step earlier : waits[step]) {
      const std::uint32_t* const known = finished_.data() + earlier * stream_count_;
      for (std::size_t i = 0; i < stream_count_; ++i) clock[i] = std::max(clock[i], known[i]);
    }
    if (step < method.ops.size()) ++clock[stream_[step]];
  }
}

}  // namespace arenaplan::planner
