#include "runtime/replay/script.h"

#include <algorithm>
#include <numeric>

#include "arenaplan/check/check.h"
#include "core/text.h"
#include "core/try.h"
#include "runtime/replay/block.h"

namespace arenaplan::replaying {
namespace {

void add_buffer(Problem& problem, std::size_t index, const ReplayRequest& request) {
  problem.add(static_cast<Time>(index), *request.freed,
              {.size = block_bytes(request.size), .alignment = replay_alignment});
}

std::vector<std::uint64_t> histories_of(const Trace& requests) {
  std::vector<std::uint64_t> histories(requests.size());
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const std::size_t freed = requests[index].freed.value_or(requests.size());
    if (freed < requests.size()) histories[freed] += history_of_free(index, freed);
  }
  std::partial_sum(histories.begin(), histories.end(), histories.begin());
  return histories;
}

Result<std::shared_ptr<Script>> prove(ReplayPlan plan) {
  ARENAPLAN_TRY(validate(plan));
  auto script = std::make_shared<Script>();
  Problem problem;
  std::vector<Bytes> offsets;
  for (std::size_t index = 0; index < plan.requests.size(); ++index) {
    const ReplayRequest& request = plan.requests[index];
    script->largest.push_back(request.size);
    if (!request.offset) continue;
    add_buffer(problem, index, request);
    problem.ids.push_back(text("requests[{}]", index));
    offsets.push_back(*request.offset);
  }
  ARENAPLAN_ASSIGN(const CheckedPacking proved,
                   require_safe(check(std::move(problem), std::move(offsets))));
  script->bytes = proved.bytes();
  script->histories = histories_of(plan.requests);
  script->plan = std::move(plan);
  return script;
}

/// Shapes that grow once or twice get exactly what they need. Those that keep growing get more, so
/// that the number of plans is logarithmic in the final size.
Bytes with_headroom(Bytes size, unsigned growths) {
  if (growths <= 2) return size;
  return std::min(size + size / (growths <= 8 ? 16 : 8), max_replay_bytes);
}

void merge(Trace& requests, const Script& earlier) {
  for (std::size_t index = 0; index < requests.size(); ++index) {
    ReplayRequest& request = requests[index];
    const ReplayRequest& before = earlier.plan.requests[index];
    if (request.size > earlier.largest[index]) {
      request.size = with_headroom(request.size, earlier.growths + 1);
    }
    request.size = std::max(request.size, before.size);
    if (!before.freed) request.freed.reset();
  }
}

Result<void> give_offsets(Trace& requests, const ReplayOptions& options) {
  Problem problem;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (requests[index].freed) add_buffer(problem, index, requests[index]);
  }
  if (problem.buffers.empty()) return {};
  ARENAPLAN_ASSIGN(const std::vector<Bytes> offsets, options.planner(problem));
  if (offsets.size() != problem.buffers.size()) {
    return invalid("the planner gave {} offsets for {} buffers", offsets.size(),
                   problem.buffers.size());
  }
  auto offset = offsets.begin();
  for (ReplayRequest& request : requests) {
    if (request.freed) request.offset = *offset++;
  }
  return {};
}

}  // namespace

bool Script::has_structure_of(const Trace& trace) const {
  return std::ranges::equal(plan.requests, trace, [&](const auto& planned, const auto& made) {
    return planned.freed.value_or(trace.size()) == made.freed.value_or(trace.size());
  });
}

bool Script::covers(const Trace& trace) const {
  return std::ranges::equal(plan.requests, trace, [](const auto& planned, const auto& made) {
    return !planned.offset || (made.freed && made.size <= planned.size);
  });
}

Result<SharedScript> prove_script(const ReplayPlan& plan) {
  ARENAPLAN_ASSIGN(SharedScript script, prove(plan));
  return script;
}

Result<SharedScript> plan_script(std::uint64_t key, const Trace& trace, const Script* earlier,
                                 const ReplayOptions& options) {
  ReplayPlan plan{key, trace};
  if (earlier != nullptr) merge(plan.requests, *earlier);
  ARENAPLAN_TRY(give_offsets(plan.requests, options));
  ARENAPLAN_ASSIGN(std::shared_ptr<Script> script, prove(std::move(plan)));
  if (earlier != nullptr) {
    script->growths = earlier->growths + 1;
    for (std::size_t index = 0; index < trace.size(); ++index) {
      script->largest[index] = std::max(trace[index].size, earlier->largest[index]);
    }
  }
  return script;
}

}  // namespace arenaplan::replaying
