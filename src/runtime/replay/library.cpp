#include "runtime/replay/library.h"

#include <algorithm>

#include "core/out_of_memory.h"
#include "core/text.h"

namespace arenaplan::replaying {
namespace {

constexpr std::uint64_t runs_for_a_plan = 32;

}  // namespace

ScriptLibrary::ScriptLibrary(ReplayOptions options)
    : options_(std::move(options)), credit_(most_credit()) {
  scripts_.reserve(options_.max_plans);
}

std::uint64_t ScriptLibrary::most_credit() const {
  return 2 * options_.max_plans * runs_for_a_plan;
}

bool ScriptLibrary::lend(std::uint64_t key, std::vector<SharedScript>& scripts) {
  const std::lock_guard lock(mutex_);
  for (const SharedScript& script : scripts_) {
    if (script->plan.key == key) scripts.push_back(script);
  }
  credit_ = std::min(credit_ + 1, most_credit());
  return may_plan(false);
}

void ScriptLibrary::mark_used(const Script* script) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(scripts_, script, &SharedScript::get);
  if (found != scripts_.end()) std::rotate(scripts_.begin(), found, found + 1);
}

void ScriptLibrary::forget(const Script* script) {
  const std::lock_guard lock(mutex_);
  std::erase_if(scripts_, [&](const SharedScript& held) { return held.get() == script; });
}

void ScriptLibrary::learn(std::uint64_t key, const Trace& trace) {
  const std::lock_guard planning(planning_);
  std::unique_lock lock(mutex_);
  const SharedScript earlier = find_structure(key, trace);
  if (earlier && earlier->covers(trace)) return replace(earlier, earlier);
  if (!may_plan(earlier != nullptr)) return;

  lock.unlock();
  Result<SharedScript> script =
      catching_bad_alloc([&] { return plan_script(key, trace, earlier.get(), options_); });
  lock.lock();
  planner_failed_ = !script;
  if (!earlier || !script) credit_ -= std::min(credit_, runs_for_a_plan);
  if (!script) return;
  ++plans_made_;
  replace(earlier, *std::move(script));
}

SharedScript ScriptLibrary::find_structure(std::uint64_t key, const Trace& trace) const {
  for (const SharedScript& script : scripts_) {
    if (script->plan.key == key && script->has_structure_of(trace)) return script;
  }
  return nullptr;
}

bool ScriptLibrary::may_plan(bool is_growth) const {
  return options_.planner && (credit_ >= runs_for_a_plan || (is_growth && !planner_failed_));
}

void ScriptLibrary::replace(const SharedScript& earlier, SharedScript script) {
  std::erase(scripts_, earlier);
  if (scripts_.size() == options_.max_plans) scripts_.pop_back();
  scripts_.insert(scripts_.begin(), std::move(script));
}

std::vector<ReplayPlan> ScriptLibrary::plans() const {
  const std::lock_guard lock(mutex_);
  std::vector<ReplayPlan> plans;
  plans.reserve(scripts_.size());
  for (const SharedScript& script : scripts_) plans.push_back(script->plan);
  return plans;
}

Result<void> ScriptLibrary::load(const std::vector<ReplayPlan>& plans) {
  std::vector<SharedScript> scripts;
  scripts.reserve(options_.max_plans);
  for (std::size_t index = 0; index < plans.size(); ++index) {
    Result<SharedScript> script = prove_script(plans[index]);
    if (!script) return within(text("plans[{}]", index), std::move(script).error());
    if (index < options_.max_plans) scripts.push_back(*std::move(script));
  }
  const std::lock_guard planning(planning_);
  const std::lock_guard lock(mutex_);
  scripts_.swap(scripts);
  credit_ = most_credit();
  return {};
}

void ScriptLibrary::report(ReplayStatistics& statistics) const {
  const std::lock_guard lock(mutex_);
  statistics.plans = scripts_.size();
  statistics.plans_made = plans_made_;
}

}  // namespace arenaplan::replaying
